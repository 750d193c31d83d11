// PTX instructions of the three generations of tensor cores.

#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

Parameter input_type() { return {"type", Text, {}, {"f16", "bf16"}}; }

/// Adds the product of a 16 by 16 A and a 16 by 8 B to `d`.
Operator mma_sync() {
  return ptx("mma.m16n8k16", kAny,
             {registers("d", RegistersInOut, 4), registers("a", RegistersIn, 4),
              registers("b", RegistersIn, 2), input_type()},
             "mma.sync.aligned.m16n8k16.row.col.f32.$type.$type.f32 $d, $a, $b, $d;");
}

void add_wgmma(std::vector<Operator>& rows) {
  const auto add = [&](const std::string& name, std::vector<Parameter> parameters,
                       std::string text) {
    rows.push_back(ptx("wgmma." + name, kHopper, std::move(parameters), std::move(text)));
  };
  Parameter columns{"n", Constant};
  for (int allowed = 8; allowed <= 256; allowed += 8) columns.choices.emplace_back(allowed);

  add("mma_async",
      {counted_registers("d", RegistersInOut, 4, 2),
       {"a", Integer64},
       {"b", Integer64},
       {"accum", Bool},
       columns,
       input_type(),
       {"a_mn_major", Constant, 0, {0, 1}},
       {"b_mn_major", Constant, 0, {0, 1}}},
      ".reg .pred accumulate;\nsetp.ne.u32 accumulate, $accum, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n${n}k16.f32.$type.$type\n"
      "$d,\n$a, $b, accumulate, 1, 1, $a_mn_major, $b_mn_major;");
  add("fence", {}, "wgmma.fence.sync.aligned;");
  add("commit_group", {}, "wgmma.commit_group.sync.aligned;");
  add("wait_group", {{"n", Constant, 0}}, "wgmma.wait_group.sync.aligned $n;");
}

void add_tcgen05(std::vector<Operator>& rows) {
  const auto add = [&](const std::string& name, std::vector<Parameter> parameters,
                       std::string text) {
    rows.push_back(ptx("tcgen05." + name, kBlackwell, std::move(parameters), std::move(text)));
  };
  const Parameter group{"cta_group", Constant, 1, {1, 2}};
  const Parameter columns{"n_cols", Integer};
  const Parameter address{"address", Integer};
  const Parameter repeat{"num", Constant, {}, {1, 2, 4, 8, 16, 32, 64, 128}};

  add("alloc", {{"dst", SharedPointer}, columns, group},
      "tcgen05.alloc.cta_group::$cta_group.sync.aligned.shared::cta.b32 [$dst], $n_cols;");
  add("dealloc", {address, columns, group},
      "tcgen05.dealloc.cta_group::$cta_group.sync.aligned.b32 $address, $n_cols;");
  add("relinquish_alloc_permit", {group},
      "tcgen05.relinquish_alloc_permit.cta_group::$cta_group.sync.aligned;");
  add("commit", {{"bar", SharedPointer}, group, {"cta_mask", Integer16, 0}},
      "tcgen05.commit.cta_group::$cta_group.mbarrier::arrive::one.shared::cluster"
      "?cta_mask(.multicast::cluster).b64 [$bar]?cta_mask(, $cta_mask);");
  add("mma",
      {{"d", Integer},
       {"a", Integer64},
       {"b", Integer64},
       {"shape", Integer},
       {"accum", Bool},
       group},
      ".reg .pred accumulate;\nsetp.ne.u32 accumulate, $accum, 0;\n"
      "tcgen05.mma.cta_group::$cta_group.kind::f16 [$d], $a, $b, $shape, accumulate;");
  add("ld", {counted_registers("dst", RegistersOut, 2), address, repeat},
      "tcgen05.ld.sync.aligned.32x32b.x$num.b32 $dst, [$address];");
  add("st", {address, counted_registers("src", RegistersIn, 2), repeat},
      "tcgen05.st.sync.aligned.32x32b.x$num.b32 [$address], $src;");
  add("wait.ld", {}, "tcgen05.wait::ld.sync.aligned;");
  add("wait.st", {}, "tcgen05.wait::st.sync.aligned;");
  add("fence.before_thread_sync", {}, "tcgen05.fence::before_thread_sync;");
  add("fence.after_thread_sync", {}, "tcgen05.fence::after_thread_sync;");
}

}  // namespace

std::vector<Operator> tensor_core_rows() {
  std::vector<Operator> rows{mma_sync()};
  // Emits nothing, but the CUDA compiler moves no use of these registers across it.
  rows.push_back({.name = "tirx.cuda.pin_registers",
                  .parameters = {{"registers", RegistersInOut}, {"count", Constant}},
                  .place = Place::Device,
                  .cuda = "pin_registers<$count>($registers)"});
  add_wgmma(rows);
  add_tcgen05(rows);
  return rows;
}

}  // namespace flatir::ir
