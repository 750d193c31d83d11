// PTX instructions that synchronise warps and share out their registers.

#include <flatir/ir/operators/rows.h>

namespace flatir::ir {

using enum Accepts;

Operator ptx(const std::string& name, std::string summary, Feature needs,
             std::vector<Parameter> parameters, std::string text, TypeRule result) {
  return {.name = "tirx.ptx." + name,
          .parameters = std::move(parameters),
          .result = std::move(result),
          .place = Place::Device,
          .archs = Archs::with(needs),
          .ptx = std::move(text),
          .summary = std::move(summary)};
}

Parameter registers(std::string name, Accepts accepts, std::int64_t count) {
  return {.name = std::move(name), .accepts = accepts, .count = [=](List<Expr>) { return count; }};
}

Parameter counted_registers(std::string name, Accepts accepts, std::size_t position, int divisor) {
  return {.name = std::move(name), .accepts = accepts, .count = [=](List<Expr> args) {
            return args[position].as_int().value_or(0) / divisor;
          }};
}

namespace {

void add_barriers(std::vector<Operator>& rows) {
  const Parameter bar{"bar", SharedPointer};
  const Parameter parity{"parity", Integer};
  const Parameter count{"count", Integer, 1};
  const Parameter bytes{"bytes", Integer};
  const Parameter rank{"rank", Integer};
  const std::string remote = ".reg .b32 remote;\nmapa.shared::cluster.u32 remote, $bar, $rank;\n";
  const std::string attempt = ".reg .pred done;\n";

  rows.push_back(ptx("elect_sync",
                     "True in exactly one thread of the warp, all of which must call it.",
                     Feature::Elect, {},
                     ".reg .pred elected;\nelect.sync _|elected, 0xffffffff;\n"
                     "selp.u32 $result, 1, 0, elected;",
                     boolean));
  rows.push_back(
      ptx("fence.proxy_async",
          "Orders this thread's ordinary accesses with those of TMA and the tensor cores.",
          Feature::Tma, {{"space", Text, "", {"", "global", "shared::cta", "shared::cluster"}}},
          "fence.proxy.async?space(.$space);"));
  rows.push_back(
      ptx("fence.mbarrier_init",
          "Releases earlier `mbarrier.init`s to the cluster. A cluster barrier must follow.",
          Feature::Clusters, {}, "fence.mbarrier_init.release.cluster;"));
  rows.push_back(
      ptx("mapa", "The address of the same shared memory in the block of that rank in the cluster.",
          Feature::Clusters, {{"pointer", SharedPointer}, rank},
          ".reg .b32 remote;\n.reg .b64 wide;\n"
          "mapa.shared::cluster.u32 remote, $pointer, $rank;\n"
          "cvt.u64.u32 wide, remote;\ncvta.shared::cluster.u64 $result, wide;",
          uint64));

  rows.push_back(ptx("mbarrier.init",
                     "Initialises an mbarrier, each of whose phases ends after `count` arrivals.",
                     Feature::None, {bar, count}, "mbarrier.init.shared.b64 [$bar], $count;"));
  rows.push_back(ptx("mbarrier.arrive", "Arrives at an mbarrier `count` times.",
                     Feature::TransactionBarriers, {bar, count},
                     "mbarrier.arrive.shared::cta.b64 _, [$bar], $count;"));
  rows.push_back(
      ptx("mbarrier.arrive.expect_tx",
          "Arrives at an mbarrier, and makes its phase wait for so many more bytes of copies.",
          Feature::TransactionBarriers, {bar, bytes},
          "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$bar], $bytes;"));
  rows.push_back(
      ptx("mbarrier.arrive_remote",
          "Arrives at the same mbarrier in the block of that rank in the cluster.",
          Feature::Clusters, {bar, rank, count},
          remote + "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [remote], $count;"));
  rows.push_back(ptx(
      "mbarrier.arrive_remote.expect_tx",
      "Arrives at the same mbarrier in the block of that rank, and makes its phase wait for so "
      "many more bytes.",
      Feature::Clusters, {bar, rank, bytes},
      remote +
          "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [remote], $bytes;"));
  rows.push_back(
      ptx("mbarrier.release_remote",
          "Like `arrive_remote`, but orders only the accesses to this block's own shared memory. "
          "That is all that freeing a stage needs, and it spares a fence across the whole device.",
          Feature::Clusters, {bar, rank},
          remote + "fence.release.sync_restrict::shared::cta.cluster;\n"
                   "mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [remote];"));
  rows.push_back(
      ptx("mbarrier.try_wait",
          "Waits until the mbarrier's phase of this parity has ended. Despite its name, it blocks.",
          Feature::TransactionBarriers, {bar, parity},
          attempt + "retry:\nmbarrier.try_wait.parity.shared::cta.b64 done, [$bar], $parity;\n"
                    "@!done bra retry;"));
  rows.push_back(ptx("mbarrier.try_wait_once",
                     "Whether the mbarrier's phase of this parity has ended. It does not block.",
                     Feature::TransactionBarriers, {bar, parity},
                     attempt + "mbarrier.try_wait.parity.shared::cta.b64 done, [$bar], $parity;\n"
                               "selp.u32 $result, 1, 0, done;",
                     boolean));
}

void add_register_limits(std::vector<Operator>& rows) {
  Parameter count{"count", Constant};
  for (int allowed = 24; allowed <= 256; allowed += 8) count.choices.emplace_back(allowed);
  rows.push_back(ptx("setmaxnreg.inc",
                     "Raises the registers of each thread of the warpgroup to `count`, once others "
                     "have freed them.",
                     Feature::Setmaxnreg, {count}, "setmaxnreg.inc.sync.aligned.u32 $count;"));
  rows.push_back(ptx("setmaxnreg.dec",
                     "Lowers the registers of each thread of the warpgroup to `count`.",
                     Feature::Setmaxnreg, {count}, "setmaxnreg.dec.sync.aligned.u32 $count;"));
}

}  // namespace

std::vector<Operator> ptx_rows() {
  std::vector<Operator> rows;
  rows.push_back(
      {.name = "tirx.cuda.shared_address",
       .parameters = {{"pointer", SharedPointer}},
       .result = uint32,
       .effect = Effect::Pure,
       .place = Place::Device,
       .cuda = "shared_address($pointer)",
       .summary = "The address of a pointer within shared memory, as descriptors hold it."});
  rows.push_back(ptx("griddepcontrol.wait",
                     "In a kernel that may start early, waits for the kernel before it to end.",
                     Feature::DependentLaunch, {}, "griddepcontrol.wait;"));
  rows.push_back(ptx("griddepcontrol.launch_dependents",
                     "Lets the next kernel start, if it was launched to start early.",
                     Feature::DependentLaunch, {}, "griddepcontrol.launch_dependents;"));
  add_barriers(rows);
  add_register_limits(rows);
  return rows;
}

}  // namespace flatir::ir
