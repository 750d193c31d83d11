#include <flatir/sim/isa/fragments.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/isa/mma.h>
#include <flatir/sim/isa/wmma.h>
#include <flatir/sim/machine/cluster.h>
#include <flatir/sim/machine/narrow.h>

#include <algorithm>

// The forms of `wmma`, and its product.
namespace flatir::sim {
namespace {

struct WmmaShape {
  std::string_view name;
  u32 m;
  u32 n;
  u32 k;
  std::string_view inputs;
  std::string_view accumulators;

  [[nodiscard]] WmmaFragment operand(u32 rows, const Type& type) const {
    WmmaFragment fragment{rows, k, type.bits, std::max(32 / type.bits, 1U)};
    fragment.bytes = type == "f16" ? 32 : fragment.distinct_bytes();
    return fragment;
  }
  [[nodiscard]] WmmaFragment accumulator(const Type& type) const {
    WmmaFragment fragment{m, n, type.bits, 2};
    fragment.bytes = fragment.distinct_bytes();
    return fragment;
  }
};

constexpr WmmaShape kWmmaShapes[] = {
    {"m16n16k16", 16, 16, 16, "f16 bf16 s8 u8", "f32 f16 s32"},
    {"m8n32k16", 8, 32, 16, "f16 bf16 s8 u8", "f32 f16 s32"},
    {"m32n8k16", 32, 8, 16, "f16 bf16 s8 u8", "f32 f16 s32"},
    {"m16n16k8", 16, 16, 8, "tf32", "f32"},
    {"m8n8k32", 8, 8, 32, "s4 u4", "s32"},
    {"m8n8k4", 8, 8, 4, "f64", "f64"},
};

/// No shape has more rows or columns.
constexpr u32 kWmmaExtent = 32;

/// The type of the registers that hold elements of this one.
Type register_type(const Type& element) {
  return element == "f32" || element == "f64" ? element : Type::named("b32");
}

/// The product in slices of 16 rows, as `mma.sync` and `wgmma` lay them out.
struct WmmaMultiply {
  Product form;
  u32 columns = 0;
  std::vector<Reg> a;
  std::vector<Reg> b;
  /// By slice.
  std::vector<std::vector<Reg>> c;
  std::vector<std::vector<Reg>> d;
  bool c_is_half = false;
  bool d_is_half = false;

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    alignas(Strip) std::array<OperandRow, kWmmaExtent> left;
    alignas(Strip) std::array<OperandRow, kWmmaExtent> right;
    std::array<Strip, kWmmaExtent> room;
    const std::span sums = std::span(room).first(c.size() * columns);
    const std::array slices{sums.data(), sums.data() + columns};
    OperandFragment{a}.read(warp.registers, left.data());
    OperandFragment{b}.read(warp.registers, right.data());
    for (std::size_t at = 0; at < c.size(); ++at)
      AccumulatorFragment{c[at], c_is_half}.read(warp.registers, slices[at]);

    Product product = form;
    product.adder = warp.cluster->launch.chip.core.adder_for(form.a);
    // ptxas builds the tf32 product from two with a K of 4, on every target.
    if (form.a == Element::TensorFloat32) product.adder.block_words = 4;
    // If either accumulator is float32, so are the sums.
    if (c_is_half && !d_is_half) convert(sums, kFloat16, kFloat32);
    multiply(product, {std::span(left).first(c.size() * kStripRows)},
             {std::span(right).first(columns)}, std::span(slices).first(c.size()));
    if (d_is_half && !c_is_half) convert(sums, kFloat32, kFloat16);

    for (std::size_t at = 0; at < d.size(); ++at)
      AccumulatorFragment{d[at], d_is_half}.write(warp.registers, slices[at]);
    count_multiplication(warp, static_cast<u32>(sums.size()) * kStripRows);
    return Step::Next;
  }

  static void convert(std::span<Strip> sums, FloatFormat from, FloatFormat to) {
    for (Strip& strip : sums) {
      for (u32& sum : strip) sum = narrow(widen(sum, from), to);
    }
  }
};

/// Some of a fragment's tiles, `down` from tile row `first` by `across`, with their registers in
/// the same order. Those beyond the matrix are padding.
std::vector<Reg> tiles_of(const WmmaFragment& fragment, const std::vector<Reg>& regs, u32 first,
                          u32 down, u32 across, Reg padding) {
  const u32 each = fragment.run * fragment.element_bits / 32;
  const u32 eights = fragment.rows / 8;
  std::vector<Reg> chosen;
  for (u32 column = 0; column < across; ++column) {
    for (u32 row = first; row < first + down; ++row) {
      const bool exists = row < eights && column * 4 * fragment.run < fragment.columns;
      for (u32 word = 0; word < each; ++word)
        chosen.push_back(exists ? regs[(column * eights + row) * each + word] : padding);
    }
  }
  return chosen;
}

void multiply_fragments(Decoder& d, const WmmaShape& shape) {
  d.flow = Flow::Product;
  // A fragment is the same whichever way its matrix lay in memory.
  const bool is_sub_byte = d.has("s4 u4");
  d.require(is_sub_byte ? "row" : "row col");
  d.require(is_sub_byte ? "col" : "row col");
  const Type d_type = d.type(shape.accumulators);
  const bool names_inputs = shape.k != 16 || d.has("bf16 s8 u8");
  const Type input = names_inputs ? d.type(shape.inputs) : Type::named("f16");
  if (names_inputs) d.require(input.name);
  const Type c_type = d.type(input == "f16" ? "f32 f16" : d_type.name);
  if (input.is_float() != d_type.is_float() || (d_type == "f16" && input != "f16"))
    return d.reject("its types do not go together");
  if (input == "f64") return multiply_doubles(d, 1, shape.k);

  const WmmaFragment a = shape.operand(shape.m, input);
  const WmmaFragment b = shape.operand(shape.n, input);
  const WmmaFragment c = shape.accumulator(c_type);
  const WmmaFragment result = shape.accumulator(d_type);
  const std::vector<Reg> d_regs = d.destinations(register_type(d_type), result.bytes / 4);
  const std::vector<Reg> a_regs = d.sources(register_type(input), a.bytes / 4);
  const std::vector<Reg> b_regs = d.sources(register_type(input), b.bytes / 4);
  const std::vector<Reg> c_regs = d.sources(register_type(c_type), c.bytes / 4);

  const Reg zero = d.constant(0);
  const u32 eights = round_up(shape.m, kStripRows) / 8;
  WmmaMultiply multiply{
      .form{.a = element_named(input.name),
            .accumulator = decode_accumulator(d, d_type == "f16" ? c_type.name : d_type.name)},
      .columns = shape.n,
      .a = tiles_of(a, a_regs, 0, eights, 2, zero),
      .b = tiles_of(b, b_regs, 0, shape.n / 8, 2, zero),
      .c_is_half = c_type == "f16",
      .d_is_half = d_type == "f16"};
  for (u32 first = 0; first < eights; first += 2) {
    multiply.c.push_back(tiles_of(c, c_regs, first, 2, shape.n / 8, zero));
    multiply.d.push_back(tiles_of(result, d_regs, first, 2, shape.n / 8, d.temporary()));
  }
  d.emit(std::move(multiply));
}

void transfer_fragment(Decoder& d, const WmmaShape& shape, bool stores) {
  const std::string_view matrix = d.require(stores ? "d" : "a b c");
  const bool is_accumulator = matrix == "c" || matrix == "d";
  const Type type = d.type(is_accumulator ? shape.accumulators : shape.inputs);
  const bool by_rows = (d.require("row col") == "row") != (matrix == "b");
  if (type.bits < 8 && !by_rows) return d.reject("4-bit elements must be contiguous along K");
  const WmmaFragment fragment = is_accumulator
                                    ? shape.accumulator(type)
                                    : shape.operand(matrix == "a" ? shape.m : shape.n, type);
  decode_wmma_transfer(d, {fragment, register_type(type), by_rows, is_accumulator, stores});
}

void wmma(Decoder& d) {
  const std::string_view operation = d.require("load store mma");
  d.require("sync");
  // Versions of PTX before 6.3 leave it out.
  d.ignore("aligned");
  const auto* shape =
      std::ranges::find_if(kWmmaShapes, [&](const WmmaShape& it) { return d.take(it.name); });
  if (shape == std::end(kWmmaShapes)) return d.reject("its shape is not modelled");
  operation == "mma" ? multiply_fragments(d, *shape)
                     : transfer_fragment(d, *shape, operation == "store");
}

}  // namespace

std::span<const Family> wmma_families() {
  static constexpr Family kFamilies[] = {{"wmma", wmma}};
  return kFamilies;
}

}  // namespace flatir::sim
