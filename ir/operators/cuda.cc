// Upstream's helpers, under upstream's names and with its operands, so that a kernel prints back as
// it came. Those that are several statements are in script/library/cuda.py.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/rows.h>
#include <flatir/ir/operators/snippet.h>
#include <flatir/support/c_names.h>

#include <algorithm>

namespace flatir::ir {
namespace {

using enum Accepts;

Result<> check_float32(Node node) {
  const auto call = node.to<Call>();
  if (call.args()[0].dtype() == float32) return {};
  return error(Code::Type, "`{}` takes float32, not {}", call.op_name(),
               to_string(call.args()[0].dtype()));
}

/// The row of `tirx.cuda.NAME`. Its code is PTX if it ends in a semicolon, and else CUDA.
Operator helper(std::string_view name, std::string summary, Effect effect,
                std::vector<Parameter> parameters, TypeRule result, std::string code) {
  Operator row{.name = "tirx.cuda." + std::string(name),
               .parameters = std::move(parameters),
               .result = std::move(result),
               .effect = effect,
               .place = Place::Device,
               .summary = std::move(summary)};
  (code.ends_with(';') ? row.ptx : row.cuda) = std::move(code);
  if (!row.parameters.empty() && row.parameters[0].accepts == Float) row.check = check_float32;
  return row;
}

void add_conversions(std::vector<Operator>& rows) {
  const auto add = [&](std::string_view name, const std::string& summary,
                       std::vector<Parameter> parameters, DType result, std::string code) {
    rows.push_back(
        helper(name, summary, Effect::Pure, std::move(parameters), result, std::move(code)));
  };
  const Parameter x{"x", Float};
  const Parameter y{"y", Float};
  const Parameter word{"bits", Integer};
  // Two floats travel as a uint64, with x in the lower half.
  const Parameter pair{"packed", Integer64};
  const std::string unpack = ".reg .b32 x, y;\nmov.b64 {x, y}, $packed;\n";

  add("cvta_generic_to_shared", "The 32-bit address of a pointer within shared memory.",
      {{"pointer", Pointer}}, uint32, "shared_address($pointer)");
  add("smem_addr_from_uint64", "The lower 32 bits of an address.", {{"address", Integer}}, uint32,
      "uint32_t($address)");
  add("get_tmem_addr", "An address in tensor memory, moved by so many lanes and columns.",
      {{"address", Integer}, {"rows", Integer}, {"columns", Integer}}, uint32,
      "tensor_memory_address($address, $rows, $columns)");
  add("uint_as_float", "The float32 with these bits.", {word}, float32, "__uint_as_float($bits)");
  add("float_as_uint", "The bits of a float32.", {x}, uint32, "__float_as_uint($x)");
  add("ffs_u32",
      "The position of the lowest bit that is 1, counting from 1, or 0 if there is none.", {word},
      int32, "__ffs(uint32_t($bits))");
  add("fdividef", "A fast, approximate `x / y`.", {x, y}, float32, "__fdividef($x, $y)");
  add("exp2_approx", "A fast, approximate 2 to the power of `x`, which flushes subnormals.", {x},
      float32, "ex2.approx.ftz.f32 $result, $x;");
  add("make_float2", "Two float32 in a uint64, with `x` in the lower half.", {x, y}, uint64,
      "pack_floats($x, $y)");
  add("float2_x", "The float32 in the lower half of a uint64.", {pair}, float32,
      "mov.b64 {$result, _}, $packed;");
  add("float2_y", "The float32 in the upper half of a uint64.", {pair}, float32,
      "mov.b64 {_, $result}, $packed;");
  add("float22bfloat162_rn",
      "Rounds two float32 to a pair of bfloat16, with `x` in the lower half.", {x, y}, uint32,
      "cvt.rn.bf16x2.f32 $result, $y, $x;");
  add("float22bfloat162_rn_from_float2", "Rounds a pair of float32 to a pair of bfloat16.", {pair},
      uint32, unpack + "cvt.rn.bf16x2.f32 $result, y, x;");
  add("bfloat1622float2", "Widens a pair of bfloat16 to a pair of float32.", {word}, uint64,
      ".reg .b32 x, y;\nshl.b32 x, $bits, 16;\nand.b32 y, $bits, 0xffff0000;\n"
      "mov.b64 $result, {x, y};");
  add("hmin2", "The smaller of each half, for two pairs of bfloat16.",
      {{"a", Integer}, {"b", Integer}}, uint32, "min.bf16x2 $result, $a, $b;");
  add("hmax2", "The larger of each half, for two pairs of bfloat16.",
      {{"a", Integer}, {"b", Integer}}, uint32, "max.bf16x2 $result, $a, $b;");
  add("fp8x4_e4m3_from_float4",
      "Rounds four float32 to float8_e4m3fn, with `x` in the lowest byte.",
      {x, y, {"z", Float}, {"w", Float}}, uint32,
      ".reg .b16 low, high;\ncvt.rn.satfinite.e4m3x2.f32 low, $y, $x;\n"
      "cvt.rn.satfinite.e4m3x2.f32 high, $w, $z;\nmov.b32 $result, {low, high};");
  for (const std::string_view verb : {"add", "mul"}) {
    add(fmt::format("f{}2_rn", verb),
        fmt::format("PTX's `{}.rn.f32x2`, on two pairs of float32.", verb),
        {{"a", Integer64}, {"b", Integer64}}, uint64,
        fmt::format("{}.rn.f32x2 $result, $a, $b;", verb));
    rows.back().archs = Archs::with(Feature::Tcgen05);
  }
}

Result<> check_special_register(Node node) {
  const auto call = node.to<Call>();
  const std::string_view name = call.args()[1].to<StringImm>().value();
  if (!std::ranges::all_of(name, [](char sign) { return is_in_c_name(sign) || sign == '.'; }))
    return error(Code::Operands, "`{}` is not the name of a special register", name);
  if (call.dtype() == (call.args()[0].as_int() == 64 ? int64 : int32)) return {};
  return error(Code::Type, "a special register gives a signed integer of its own width");
}

void add_collectives(std::vector<Operator>& rows) {
  const auto add = [&](std::string_view name, const std::string& summary,
                       std::vector<Parameter> parameters, TypeRule result, std::string code) {
    rows.push_back(helper(name, summary, Effect::Opaque, std::move(parameters), std::move(result),
                          std::move(code)));
  };
  const Parameter mask{"mask", Integer};
  const Parameter value{"value", Integer};
  const Parameter holds{"condition", Number};
  const returns::Nothing nothing;

  for (const std::string_view way : {"", "_up", "_down", "_xor"}) {
    const std::string name = fmt::format("__shfl{}_sync", way);
    add(name, fmt::format("CUDA's `{}`: the `value` of another lane of the mask.", name),
        {mask, {"value", Number}, {"lane", Integer}, {"width", Integer, 32}},
        returns::LikeOperand{1}, name + "($mask, $value, $lane, $width)");
    rows.back().check = [](Node node) {
      return check_whole_words(node.to<Call>(), node.to<Call>().dtype());
    };
  }
  add("__activemask", "A bit for each lane that is running together with this one.", {}, uint32,
      "__activemask()");
  add("any_sync", "Whether the condition holds in any lane of the mask.", {mask, holds}, int32,
      "__any_sync($mask, int($condition))");
  add("all_sync", "Whether the condition holds in every lane of the mask.", {mask, holds}, int32,
      "__all_sync($mask, int($condition))");
  add("ballot_sync", "A bit for each lane of the mask in which the condition holds.", {mask, holds},
      uint32, "__ballot_sync($mask, int($condition))");
  add("match_any_sync", "A bit for each lane of the mask that has the same value as this one.",
      {mask, {"value", Number}}, uint32, "match.any.sync.b${value.bits} $result, $value, $mask;");
  rows.back().check = [](Node node) {
    return check_whole_words(node.to<Call>(), node.to<Call>().args()[1].dtype());
  };
  add("reduce_add_sync_u32", "The sum of a uint32 over the lanes of the mask.", {mask, value},
      uint32, "redux.sync.add.u32 $result, $value, $mask;");
  add("reduce_min_sync_u32", "The least uint32 among the lanes of the mask.", {mask, value}, uint32,
      "redux.sync.min.u32 $result, $value, $mask;");
  add("reduce_max_sync_u32", "The greatest uint32 among the lanes of the mask.", {mask, value},
      uint32, "redux.sync.max.u32 $result, $value, $mask;");
  add("syncthreads_and",
      "A barrier for the block, and whether the condition holds in all its threads.", {holds},
      int64, "int64_t(__syncthreads_and(int($condition)))");
  add("syncthreads_or",
      "A barrier for the block, and whether the condition holds in any of its threads.", {holds},
      int64, "int64_t(__syncthreads_or(int($condition)))");
  add("elect_sync", "1 in exactly one thread of the warp, and 0 in the others.", {}, uint32,
      ".reg .pred elected;\nelect.sync _|elected, 0xffffffff;\nselp.u32 $result, 1, 0, elected;");
  rows.back().archs = Archs::with(Feature::Elect);

  add("load_read_only",
      "Loads so many bytes through the read-only cache. The kernel must not write them.",
      {{"pointer", Pointer}, {"bytes", Constant, {}, {1, 2, 4, 8}}}, uint64,
      "load_read_only<$bytes>($pointer)");
  rows.back().parameters[0].read_only = true;
  add("mov_sreg", "Reads a special register of PTX, such as \"laneid\".",
      {{"bits", Constant, {}, {32, 64}}, {"name", Text}}, returns::TypeArgument{},
      "mov.u$bits $result, %$name;");
  rows.back().check = check_special_register;
  add("thread_fence", "A fence for the whole device: `__threadfence()`.", {}, nothing,
      "__threadfence()");
  add("nano_sleep", "Suspends the thread for about that long.", {{"nanoseconds", Integer}}, nothing,
      "nanosleep.u32 $nanoseconds;");
  add("clock64", "The multiprocessor's count of cycles.", {}, uint64, "mov.u64 $result, %clock64;");
  add("assume", "Lets the CUDA compiler assume the condition. Nothing checks it.",
      {{"condition", Bool}}, nothing, "__builtin_assume($condition)");
  add("trap_when_assert_failed", "Stops the kernel unless the condition holds.", {holds}, nothing,
      "bool($condition) ? void() : __trap()");

  for (const std::string_view scope : {"cta", "cluster"}) {
    add(scope == "cta" ? "mbarrier_wait" : "mbarrier_wait_acquire_cluster",
        fmt::format("Waits until the mbarrier's phase of this parity has ended, and acquires at "
                    "`{}` scope. `bar` is a pointer, or an address in shared memory.",
                    scope),
        {{"bar", Any}, {"parity", Integer}}, nothing,
        fmt::format("wait_for_parity<{}>($bar, $parity)", scope == "cluster"));
    rows.back().archs = Archs::with(Feature::TransactionBarriers);
    rows.back().check = [](Node node) -> Result<> {
      const Expr bar = node.to<Call>().args()[0];
      if (bar.type().is<PtrType>() || bar.dtype() == uint32) return {};
      return error(Code::Type, "a barrier is a pointer or a uint32, not {}", describe(bar.type()));
    };
  }
}

void add_profiler_marks(std::vector<Operator>& rows) {
  const auto add = [&](const std::string& name, bool gives_token) {
    rows.push_back(helper(
        "iket." + name,
        "A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing.", Effect::Pure,
        {}, gives_token ? TypeRule(uint32) : returns::Nothing{}, gives_token ? "0u" : "void()"));
    rows.back().rest = Any;
  };
  for (const char* name : {"mark", "range_end", "range_push", "range_pop"}) add(name, false);
  for (const char* name : {"range_start", "sentinel_token"}) add(name, true);
}

Result<> check_func_call(Node node) {
  const FuncCall call = FuncCall::of(node).value();
  if (!is_c_name(call.name))
    return error(Code::Operands, "`{}` is not the name of a function", call.name);
  if (call.source.find('\0') != std::string_view::npos)
    return error(Code::Operands, "a snippet of CUDA cannot hold a NUL character");
  if (may_include_a_file(call.source)) {
    return error(Code::Unsupported, "a snippet of CUDA may include no file")
        .note("a stored module must compile to the same code on every machine")
        .help("put what it needs into the snippet itself");
  }
  return {};
}

Result<> check_pointer_result(Node node) {
  if (node.to<Call>().type().is<PtrType>()) return {};
  return error(Code::Type, "moving a pointer gives a pointer");
}

Result<> check_launch_attr(Node node) {
  const List<Expr> values = node.to<Call>().args().drop(1);
  const auto is_count = [](Expr value) {
    return value.as_int() > 0 && value.as_int() <= INT32_MAX;
  };
  if (!values.empty() && std::ranges::all_of(values, is_count)) return {};
  return error(Code::Operands, "an attribute of a launch takes positive constants");
}

void add_tensor_maps(std::vector<Operator>& rows) {
  rows.push_back({.name = std::string(op::kBlankTensorMap),
                  .parameters = {{"kind", Text, {}, {"tensormap"}}, {"count", Constant, {}, {1}}},
                  .result = returns::Opaque{std::string(opaque::kTensorMap)},
                  .effect = Effect::Declares,
                  .place = Place::Host,
                  .summary = "A blank tensor map, for `T.tensormap_encode_tiled` to fill."});
  rows.push_back(
      {.name = std::string(op::kEncodeTensorMap),
       .parameters = {{"map", TensorMap}, {"data", Pointer}},
       .rest = Integer,
       .has_attrs = true,
       .place = Place::Host,
       .check = [](Node node) -> Result<> {
         TRY(MapEncoding::of(node.to<Call>()));
         return {};
       },
       .summary = "Fills a tensor map, from the arguments of `cuTensorMapEncodeTiled`."});
  rows.push_back(helper(
      "tensor_map_address", "The address of a tensor map, for an instruction that takes one.",
      Effect::Pure, {{"map", TensorMap}}, uint64, "reinterpret_cast<uint64_t>(&$map)"));
}

}  // namespace

std::optional<std::string_view> kernel_attr_of(std::string_view name) {
  if (name == launch_attr::kMinBlocks) return kMinBlocksPerSm;
  return name == launch_attr::kMaxRegisters ? std::optional(kMaxRegistersPerThread) : std::nullopt;
}

std::optional<std::int64_t> declared_pool_bytes(Node node) {
  const std::optional<Call> call = as_call(node, op::kLaunchAttr);
  if (!call || call->args()[0].to<StringImm>().value() != launch_attr::kPoolBytes)
    return std::nullopt;
  return call->args()[1].as_int();
}

std::optional<FuncCall> FuncCall::of(Node node) {
  const std::optional<Call> call = as_call(node, op::kFuncCall);
  if (!call) return std::nullopt;
  const List<Expr> args = call->args();
  return FuncCall{args[0].to<StringImm>().value(), args[1].to<StringImm>().value(), args.drop(2)};
}

Result<MapEncoding> MapEncoding::of(Call call) {
  struct Option {
    std::string_view name;
    std::int64_t least;
    std::int64_t most;
  };
  // Each but the rank may be left out, and then has its least value.
  constexpr std::array<Option, 6> kOptions{{{"rank", 1, 5},
                                            {"interleave", 0, 2},
                                            {"swizzle", 0, 6},
                                            {"l2_promotion", 0, 3},
                                            {"oob_fill", 0, 1},
                                            {"force_cu_dtype", -1, 15}}};
  const Attrs attrs = call.attrs();
  for (const StringImm key : attrs.keys()) {
    if (key.value() != "descriptor_dtype" &&
        std::ranges::count(kOptions, key.value(), &Option::name) == 0) {
      return error(Code::Operands, "a tensor map has no option `{}`", key.value());
    }
  }
  std::array<std::int64_t, kOptions.size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [name, least, most] = kOptions[i];
    values[i] = attrs.find(name) ? attrs.integer(name).value_or(least - 1) : least;
    if (values[i] < least || values[i] > most)
      return error(Code::Operands, "`{}` must be a constant from {} to {}", name, least, most);
  }
  const auto [rank, interleave, swizzle, l2_promotion, oob_fill, element] = values;
  const std::optional<DType> dtype = parse_dtype(attrs.string("descriptor_dtype").value_or(""));
  if (!dtype || !dtype->is_scalar())
    return error(Code::Operands, "a tensor map needs a `descriptor_dtype`, such as \"float16\"");

  const std::vector<Expr> numbers = call.args().drop(2).to_vector();
  if (std::ssize(numbers) != (4 * rank) - 1) {
    return error(Code::Operands, "a tensor map of rank {} takes {} numbers, not {}", rank,
                 (4 * rank) - 1, numbers.size())
        .note("they are its extents, its strides but the first, its box and its steps");
  }
  MapEncoding encoding{.map = call.args()[0],
                       .data = call.args()[1],
                       .dtype = *dtype,
                       .interleave = interleave,
                       .swizzle = swizzle,
                       .l2_promotion = l2_promotion,
                       .oob_fill = oob_fill,
                       .element = element};
  auto next = numbers.begin();
  for (std::vector<Expr>* list :
       {&encoding.extents, &encoding.strides, &encoding.box, &encoding.steps}) {
    const auto first = std::exchange(next, next + rank - (list == &encoding.strides ? 1 : 0));
    list->assign(first, next);
  }
  return encoding;
}

std::vector<Operator> cuda_rows() {
  using std::string;
  std::vector<Operator> rows{
      asm_row(),
      {.name = string(op::kFuncCall),
       .parameters = {{"name", Text}, {"source_code", Text}},
       .rest = Any,
       .result = returns::TypeArgument{},
       .place = Place::Device,
       .check = check_func_call,
       .summary = "Calls a function that a snippet of CUDA defines."},
      {.name = string(op::kPointerOffset),
       .parameters = {{"pointer", Pointer}, {"bytes", Integer}},
       .result = returns::TypeArgument{},
       .effect = Effect::Pure,
       .check = check_pointer_result,
       .summary = "A pointer so many bytes further on."},
      {.name = string(op::kLaunchAttr),
       .parameters = {{"name",
                       Text,
                       {},
                       {string(launch_attr::kMinBlocks), string(launch_attr::kMaxRegisters),
                        string(launch_attr::kPoolBytes), string(launch_attr::kRequiredBlockSize),
                        string(launch_attr::kPreferredCluster)}}},
       .rest = Constant,
       .effect = Effect::Declares,
       .place = Place::Device,
       .check = check_launch_attr,
       .summary = "Says, from inside a kernel, how to compile or launch it."}};
  add_conversions(rows);
  add_collectives(rows);
  add_profiler_marks(rows);
  add_tensor_maps(rows);
  return rows;
}

}  // namespace flatir::ir
