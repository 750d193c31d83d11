// PTX instructions of the three generations of tensor cores.

#include <flatir/ir/operators/mma.h>
#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

constexpr std::int64_t kRegisterBits = 32;

/// Adds the type of A, and that of B if it may differ. Gives them as the opcode has them.
std::string_view add_input_types(std::vector<Parameter>& parameters, const MmaAtom& atom) {
  Parameter type{"type", Text};
  for (const MmaType& input : atom.inputs) type.choices.emplace_back(std::string(input.ptx));
  parameters.push_back(type);
  if (!atom.mixes()) return "$type.$type";
  type.name = "b_type";
  parameters.push_back(type);
  return "$type.$b_type";
}

/// "float16 or bfloat16".
std::string inputs_of(const MmaAtom& atom) {
  std::string names;
  for (const MmaType& input : atom.inputs)
    names += (names.empty() ? "" : " or ") + to_string(input.dtype);
  return names;
}

std::int64_t registers_for(const MmaFragment& fragment, const MmaType& type) {
  return fragment.elements() * type.dtype.bits() / kRegisterBits;
}

Operator mma_sync_row(const MmaAtom& atom) {
  std::vector<Parameter> parameters{
      registers("d", RegistersInOut, registers_for(atom.c, atom.accumulator)),
      registers("a", RegistersIn, registers_for(atom.a, atom.inputs[0])),
      registers("b", RegistersIn, registers_for(atom.b, atom.inputs[0]))};
  const std::string_view types = add_input_types(parameters, atom);
  return ptx(std::string(atom.name),
             fmt::format("A warp's `mma.sync` on {}: adds the product of `a` and `b` to `d`.",
                         inputs_of(atom)),
             atom.needs, std::move(parameters),
             fmt::format("mma.sync.aligned.m{0}n{1}k{2}.row.col.{3}.{4}.{3} $d, $a, $b, $d;",
                         atom.shape.m, atom.shape.n, atom.shape.k, atom.accumulator.ptx, types));
}

Operator wgmma_row(const MmaAtom& atom, bool a_in_registers) {
  Parameter columns{"n", Constant};
  for (std::int64_t n = atom.shape.n; n <= atom.max_n; n += atom.shape.n) {
    if (n % atom.column_step(n) == 0) columns.choices.emplace_back(static_cast<int>(n));
  }
  const auto columns_per_register = atom.shape.n / registers_for(atom.c, atom.accumulator);
  std::vector<Parameter> parameters{
      counted_registers("d", RegistersInOut, 4, static_cast<int>(columns_per_register)),
      a_in_registers ? registers("a", RegistersIn, registers_for(atom.a, atom.inputs[0]))
                     : Parameter{"a", Integer64},
      {"b", Integer64},
      {"accum", Bool},
      columns};
  const std::string_view types = add_input_types(parameters, atom);
  std::string flags = atom.accumulator.dtype.is_float() ? ", 1, 1" : "";
  const auto add_order = [&](const std::string& name) {
    parameters.push_back({name, Constant, 0, {0, 1}});
    flags += ", $" + name;
  };
  if (atom.transposes && !a_in_registers) add_order("a_mn_major");
  if (atom.transposes) add_order("b_mn_major");
  Operator row =
      ptx(std::string(atom.name).append(a_in_registers ? kFromRegisters : ""),
          fmt::format("Starts a warpgroup's product of {} into `d`. {} in shared memory.",
                      inputs_of(atom),
                      a_in_registers ? "`a` is in registers, and `b` describes a matrix"
                                     : "`a` and `b` describe matrices"),
          atom.needs, std::move(parameters),
          fmt::format(".reg .pred accumulate;\nsetp.ne.u32 accumulate, $accum, 0;\n"
                      "wgmma.mma_async.sync.aligned.m{}n${{n}}k{}.{}.{}\n"
                      "$d,\n$a, $b, accumulate{};",
                      atom.shape.m, atom.shape.k, atom.accumulator.ptx, types, flags));
  row.writes_late = {.wait = "tirx.ptx.wgmma.wait_group", .fence = "tirx.ptx.wgmma.fence"};
  return row;
}

Parameter cta_group() { return {"cta_group", Constant, 1, {1, 2}}; }

Operator tcgen05_mma(const MmaAtom& atom) {
  return ptx(
      std::string(atom.name),
      fmt::format("Starts a product of {} into tensor memory. `shape` is the instruction "
                  "descriptor, which also gives the types.",
                  inputs_of(atom)),
      atom.needs,
      {{"d", Integer},
       {"a", Integer64},
       {"b", Integer64},
       {"shape", Integer},
       {"accum", Bool},
       cta_group()},
      fmt::format(".reg .pred accumulate;\nsetp.ne.u32 accumulate, $accum, 0;\n"
                  "tcgen05.mma.cta_group::$cta_group.kind::{} [$d], $a, $b, $shape, accumulate;",
                  atom.kind));
}

void add_product(std::vector<Operator>& rows, const MmaAtom& atom) {
  switch (atom.family) {
    case MmaFamily::Sync: rows.push_back(mma_sync_row(atom)); break;
    case MmaFamily::Wgmma:
      for (const bool a_in_registers : {false, true})
        rows.push_back(wgmma_row(atom, a_in_registers));
      break;
    case MmaFamily::Tcgen05: rows.push_back(tcgen05_mma(atom)); break;
  }
}

void add_wgmma(std::vector<Operator>& rows) {
  const auto add = [&](const std::string& name, const std::string& summary,
                       std::vector<Parameter> parameters, std::string text) {
    rows.push_back(
        ptx("wgmma." + name, summary, Feature::Wgmma, std::move(parameters), std::move(text)));
  };
  add("fence", "Orders earlier accesses to registers before the `wgmma` that follows.", {},
      "wgmma.fence.sync.aligned;");
  add("commit_group", "Makes a group of the warpgroup's products since the last one.", {},
      "wgmma.commit_group.sync.aligned;");
  add("wait_group", "Waits until at most `n` groups of products are pending.", {{"n", Constant, 0}},
      "wgmma.wait_group.sync.aligned $n;");
}

void add_tcgen05(std::vector<Operator>& rows) {
  const auto add = [&](const std::string& name, const std::string& summary,
                       std::vector<Parameter> parameters, std::string text) {
    rows.push_back(
        ptx("tcgen05." + name, summary, Feature::Tcgen05, std::move(parameters), std::move(text)));
  };
  const Parameter group = cta_group();
  const Parameter columns{"n_cols", Integer};
  const Parameter address{"address", Integer};
  const Parameter repeat{"num", Constant, {}, {1, 2, 4, 8, 16, 32, 64, 128}};

  add("alloc", "A warp allocates columns of tensor memory, and writes their address to `dst`.",
      {{"dst", SharedPointer}, columns, group},
      "tcgen05.alloc.cta_group::$cta_group.sync.aligned.shared::cta.b32 [$dst], $n_cols;");
  add("dealloc", "A warp frees columns of tensor memory.", {address, columns, group},
      "tcgen05.dealloc.cta_group::$cta_group.sync.aligned.b32 $address, $n_cols;");
  add("relinquish_alloc_permit", "Promises that this block will allocate no more tensor memory.",
      {group}, "tcgen05.relinquish_alloc_permit.cta_group::$cta_group.sync.aligned;");
  add("commit",
      "Makes an mbarrier get an arrival once this thread's earlier tcgen05 products and copies "
      "have ended.",
      {{"bar", SharedPointer}, group, {"cta_mask", Integer16, 0}},
      "tcgen05.commit.cta_group::$cta_group.mbarrier::arrive::one.shared::cluster"
      "?cta_mask(.multicast::cluster).b64 [$bar]?cta_mask(, $cta_mask);");
  add("ld", "Starts a load of `num` columns of tensor memory, with one lane for each thread.",
      {counted_registers("dst", RegistersOut, 2), address, repeat},
      "tcgen05.ld.sync.aligned.32x32b.x$num.b32 $dst, [$address];");
  rows.back().writes_late = {.wait = "tirx.ptx.tcgen05.wait.ld"};
  add("st", "Starts a store of `num` columns of tensor memory, with one lane for each thread.",
      {address, counted_registers("src", RegistersIn, 2), repeat},
      "tcgen05.st.sync.aligned.32x32b.x$num.b32 [$address], $src;");
  // Each thread has one word of every 64 bits in a row of the shape.
  const Parameter shape{"shape", Text, {}, {"16x64b", "16x128b", "16x256b"}};
  const auto words = [](std::string name, Accepts accepts) {
    return Parameter{.name = std::move(name), .accepts = accepts, .count = [](List<Expr> args) {
                       const std::string_view chosen = args[3].to<StringImm>().value();
                       return args[2].as_int().value_or(0) * (chosen == "16x256b"   ? 4
                                                              : chosen == "16x128b" ? 2
                                                                                    : 1);
                     }};
  };
  add("ld_16_lanes",
      "Starts a load from 16 lanes of tensor memory, in the pattern that `shape` names.",
      {words("dst", RegistersOut), address, repeat, shape},
      "tcgen05.ld.sync.aligned.$shape.x$num.b32 $dst, [$address];");
  rows.back().writes_late = {.wait = "tirx.ptx.tcgen05.wait.ld"};
  add("st_16_lanes",
      "Starts a store to 16 lanes of tensor memory, in the pattern that `shape` names.",
      {address, words("src", RegistersIn), repeat, shape},
      "tcgen05.st.sync.aligned.$shape.x$num.b32 [$address], $src;");
  add("wait.ld", "Waits for this thread's loads from tensor memory.", {},
      "tcgen05.wait::ld.sync.aligned;");
  add("wait.st", "Waits for this thread's stores to tensor memory.", {},
      "tcgen05.wait::st.sync.aligned;");
  add("fence.before_thread_sync",
      "Orders earlier tcgen05 work before the barrier or signal that follows.", {},
      "tcgen05.fence::before_thread_sync;");
  add("fence.after_thread_sync", "Orders later tcgen05 work after the barrier or wait before it.",
      {}, "tcgen05.fence::after_thread_sync;");
}

}  // namespace

std::vector<Operator> tensor_core_rows() {
  std::vector<Operator> rows;
  for (const MmaAtom& atom : mma_atoms()) {
    if (!atom.name.empty()) add_product(rows, atom);
  }
  for (const auto& [name, use] : {std::pair<std::string, std::string>("pin_registers", "writes"),
                                  {"pin_words", "only reads"}}) {
    rows.push_back(
        {.name = "tirx.cuda." + name,
         .parameters = {{"registers", RegistersInOut}, {"count", Constant}},
         .place = Place::Device,
         .cuda = name + "<$count>($registers)",
         .summary = fmt::format("Emits nothing, but the CUDA compiler moves no use of these "
                                "registers across it. It is for those that an instruction {}.",
                                use)});
  }
  add_wgmma(rows);
  add_tcgen05(rows);
  return rows;
}

}  // namespace flatir::ir
