// Statements that are not PTX: a compiler writes them behind `//flatir`, to have a promise checked.

#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/cluster.h>

namespace flatir::sim {
namespace {

/// `keeps` says whether one lane keeps the promise.
template <class Keeps>
void emit_for_each_lane(Decoder& d, Keeps keeps) {
  d.emit([keeps](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      if (!keeps(warp.block->annotations, warp, lane)) return Step::Fault;
    }
    return Step::Next;
  });
}

void uniform(Decoder& d) {
  const Reg threads = d.source("u32");
  const Reg mark = d.source("u32");
  const Reg value = d.source("u64");
  emit_for_each_lane(d, [=](Annotations& annotations, const Warp& warp, u32 lane) {
    const auto group = static_cast<u32>(
        std::clamp<u64>(warp.get(threads, lane), 1, warp.cluster->launch.block.volume()));
    return annotations.pass_mark(warp, lane, group, warp.get(mark, lane),
                                 warp.get<u64>(value, lane));
  });
}

void annotate(Decoder& d) {
  const std::string_view kind = d.require("uniform destination source done nibble");
  if (kind == "nibble") {
    d.frame.next_nibble = d.source("u32");
    return d.emit_nothing();
  }
  if (kind == "uniform") return uniform(d);
  if (kind == "done") {
    return emit_for_each_lane(d, [](Annotations& annotations, const Warp& warp, u32 lane) {
      annotations.done(warp, lane);
      return true;
    });
  }
  const Reg address = d.source("u64");
  const Reg bytes = d.source("u32");
  emit_for_each_lane(
      d, [=, reads = kind == "source"](Annotations& annotations, const Warp& warp, u32 lane) {
        const u64 start = warp.get<u64>(address, lane);
        if (reads) return annotations.add_source(warp, lane, start, warp.get(bytes, lane));
        annotations.add_destination(warp, lane, start, warp.get(bytes, lane));
        return true;
      });
}

}  // namespace

std::span<const Family> annotation_families() {
  static constexpr Family kFamilies[] = {{"annotate", annotate}};
  return kFamilies;
}

}  // namespace flatir::sim
