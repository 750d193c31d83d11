// PTX instructions. The simulator decodes PTX on its own, so a wrong row cannot confirm itself.

#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

constexpr Archs kAny{};
constexpr Archs kHopperOn{Arch::Sm90a};
constexpr Archs kBlackwell{Arch::Sm100a, Arch::Sm100a};

Operator ptx(const std::string& name, Archs archs, std::vector<Parameter> parameters,
             std::string text, TypeRule result = returns::Nothing{}) {
  return {.name = "tirx.ptx." + name,
          .parameters = std::move(parameters),
          .result = result,
          .place = Place::Device,
          .archs = archs,
          .ptx = std::move(text)};
}

void add_barriers(std::vector<Operator>& rows) {
  const Parameter bar{"bar", SharedPointer};
  const Parameter parity{"parity", Integer};
  const Parameter count{"count", Integer, 1};
  const Parameter bytes{"bytes", Integer};
  const Parameter rank{"rank", Integer};
  const std::string remote = ".reg .b32 remote;\nmapa.shared::cluster.u32 remote, $bar, $rank;\n";
  const std::string attempt = ".reg .pred done;\n";

  rows.push_back(ptx("elect_sync", kHopperOn, {},
                     ".reg .pred elected;\nelect.sync _|elected, 0xffffffff;\n"
                     "selp.u32 $result, 1, 0, elected;",
                     boolean));
  rows.push_back(ptx("fence.proxy_async", kHopperOn,
                     {{"space", Text, "", {"", "global", "shared::cta", "shared::cluster"}}},
                     "fence.proxy.async?space(.$space);"));
  rows.push_back(ptx("fence.mbarrier_init", kHopperOn, {}, "fence.mbarrier_init.release.cluster;"));
  rows.push_back(ptx("mapa", kHopperOn, {{"pointer", SharedPointer}, rank},
                     ".reg .b32 remote;\n.reg .b64 wide;\n"
                     "mapa.shared::cluster.u32 remote, $pointer, $rank;\n"
                     "cvt.u64.u32 wide, remote;\ncvta.shared::cluster.u64 $result, wide;",
                     uint64));

  rows.push_back(
      ptx("mbarrier.init", kAny, {bar, count}, "mbarrier.init.shared.b64 [$bar], $count;"));
  rows.push_back(ptx("mbarrier.arrive", kHopperOn, {bar, count},
                     "mbarrier.arrive.shared::cta.b64 _, [$bar], $count;"));
  rows.push_back(ptx("mbarrier.arrive.expect_tx", kHopperOn, {bar, bytes},
                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$bar], $bytes;"));
  // These two signal the barrier at the same address in the block of that rank in the cluster.
  rows.push_back(
      ptx("mbarrier.arrive_remote", kHopperOn, {bar, rank, count},
          remote + "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [remote], $count;"));
  rows.push_back(ptx(
      "mbarrier.arrive_remote.expect_tx", kHopperOn, {bar, rank, bytes},
      remote +
          "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [remote], $bytes;"));
  // Despite its name, which is upstream's, this one blocks.
  rows.push_back(ptx("mbarrier.try_wait", kHopperOn, {bar, parity},
                     attempt +
                         "retry:\nmbarrier.try_wait.parity.shared::cta.b64 done, [$bar], $parity;\n"
                         "@!done bra retry;"));
  rows.push_back(ptx("mbarrier.try_wait_once", kHopperOn, {bar, parity},
                     attempt + "mbarrier.try_wait.parity.shared::cta.b64 done, [$bar], $parity;\n"
                               "selp.u32 $result, 1, 0, done;",
                     boolean));
}

void add_async_copies(std::vector<Operator>& rows) {
  const Parameter pending{"n", Constant, 0};
  rows.push_back(ptx("cp_async", kAny,
                     {{"dst", SharedPointer},
                      {"src", Pointer},
                      {"bytes", Constant, 16, {4, 8, 16}},
                      {"level", Text, "ca", {"ca", "cg"}}},
                     ".reg .b64 source;\ncvta.to.global.u64 source, $src;\n"
                     "cp.async.$level.shared.global [$dst], [source], $bytes;"));
  rows.push_back(ptx("cp_async.commit_group", kAny, {}, "cp.async.commit_group;"));
  rows.push_back(ptx("cp_async.wait_group", kAny, {pending}, "cp.async.wait_group $n;"));
  rows.push_back(ptx("cp_async.bulk.commit_group", kHopperOn, {}, "cp.async.bulk.commit_group;"));
  rows.push_back(ptx("cp_async.bulk.wait_group", kHopperOn, {pending, {"read", Constant, true}},
                     "cp.async.bulk.wait_group?read(.read) $n;"));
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
  add("ld", {{.name = "dst", .accepts = RegistersOut, .count = "num"}, address, repeat},
      "tcgen05.ld.sync.aligned.32x32b.x$num.b32 $dst, [$address];");
  add("st", {address, {.name = "src", .accepts = RegistersIn, .count = "num"}, repeat},
      "tcgen05.st.sync.aligned.32x32b.x$num.b32 [$address], $src;");
  add("wait.ld", {}, "tcgen05.wait::ld.sync.aligned;");
  add("wait.st", {}, "tcgen05.wait::st.sync.aligned;");
  add("fence.before_thread_sync", {}, "tcgen05.fence::before_thread_sync;");
  add("fence.after_thread_sync", {}, "tcgen05.fence::after_thread_sync;");
}

}  // namespace

std::vector<Operator> ptx_rows() {
  std::vector<Operator> rows;
  // The address of a pointer within shared memory, as descriptors hold it.
  rows.push_back({.name = "tirx.cuda.shared_address",
                  .parameters = {{"pointer", SharedPointer}},
                  .result = uint32,
                  .effect = Effect::Pure,
                  .place = Place::Device,
                  .cuda = "shared_address($pointer)"});
  add_barriers(rows);
  add_async_copies(rows);
  add_tcgen05(rows);
  return rows;
}

}  // namespace flatir::ir
