#include <flatir/sim/machine/report.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// Without line information, an unrolled loop would give one finding for each copy. Those with the
/// lowest keys stay, errors first, so that the order of arrival does not matter.
constexpr std::size_t kMaxFindings = 64;

}  // namespace

Report::Key Report::key(Severity severity, Kind kind, u32 pc, u32 other_pc) const {
  const auto line = [&](u32 at) {
    const Instruction& instruction = launch_->kernel.code[at];
    return instruction.line != 0 ? u64{instruction.line} : u64{instruction.ptx_line} << 32;
  };
  return {severity, kind, std::min(line(pc), line(other_pc)), std::max(line(pc), line(other_pc))};
}

bool Report::has_room_for(const Key& key) const {
  if (findings_.contains(key)) return false;
  return findings_.size() < kMaxFindings || key < findings_.rbegin()->first;
}

bool Report::wants(Severity severity, Kind kind, u32 pc, u32 other_pc) const {
  return has_room_for(key(severity, kind, pc, other_pc));
}

void Report::add(Severity severity, Kind kind, std::string message,
                 const std::vector<Party>& parties) {
  const Key place = key(severity, kind, parties.front().site.pc, parties.back().site.pc);
  if (!has_room_for(place)) return;
  findings_.emplace(place, Finding{severity, kind, std::move(message), describe(parties)});
  if (findings_.size() > kMaxFindings) findings_.erase(std::prev(findings_.end()));
}

void Report::fail(Kind kind, std::string message, const std::vector<Party>& parties) {
  if (!fault_) fault_ = Finding{Severity::Error, kind, std::move(message), describe(parties)};
}

void Report::absorb(Report& later) {
  findings_.merge(later.findings_);
  while (findings_.size() > kMaxFindings) findings_.erase(std::prev(findings_.end()));
  if (!fault_) fault_ = std::move(later.fault_);
  later.findings_.clear();
  later.fault_.reset();
}

std::vector<Finding> Report::findings() const {
  std::vector<Finding> all;
  if (fault_) all.push_back(*fault_);
  for (const auto& [place, finding] : findings_) all.push_back(finding);
  return all;
}

std::vector<Access> Report::describe(const std::vector<Party>& parties) const {
  const Kernel& kernel = launch_->kernel;
  std::vector<Access> accesses;
  for (const auto& [site, what] : parties) {
    const Instruction& instruction = kernel.code[site.pc];
    Access access{.what = what.empty() ? std::string(instruction.opcode) : what,
                  .source = kernel.lines[instruction.line],
                  .ptx_line = instruction.ptx_line,
                  .block = launch_->block_at(site.cluster, site.warp / launch_->block_warps()),
                  .warp = site.warp % launch_->block_warps(),
                  .lane = site.lane};
    if (site.address) {
      access.space = space_of(*site.address);
      access.address = access.space == Space::Global ? static_cast<s64>(*site.address)
                                                     : s64{offset_of(*site.address)};
      if (access.space == Space::Shared) access.address -= kernel.dynamic_shared_start;
    }
    accesses.push_back(std::move(access));
  }
  return accesses;
}

}  // namespace flatir::sim
