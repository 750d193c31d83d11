#include <flatir/sim/machine/report.h>

#include <algorithm>

namespace flatir::sim {
namespace {

Access describe(const Launch& launch, const Report::Party& party) {
  const Site& site = party.site;
  const Instruction& instruction = launch.kernel.code[site.pc];
  Access access{.what = party.what.empty() ? std::string(instruction.opcode) : party.what,
                .source = launch.kernel.lines[instruction.line],
                .ptx_line = instruction.ptx_line,
                .block = launch.block_at(site.cluster, site.warp / launch.block_warps()),
                .warp = site.warp % launch.block_warps(),
                .lane = site.lane};
  if (site.address) {
    access.space = space_of(*site.address);
    access.address = access.space == Space::Global ? static_cast<s64>(*site.address)
                                                   : s64{offset_of(*site.address)};
  }
  if (access.space != Space::Shared) return access;
  for (const SharedArray& array : launch.kernel.arrays) {
    const s64 offset = access.address - kReservedSharedBytes - array.offset;
    if (offset < 0 || offset >= array.bytes) continue;
    access.variable = array.name;
    access.variable_offset = static_cast<u32>(offset);
  }
  access.address -= launch.kernel.dynamic_shared_start;
  return access;
}

}  // namespace

u64 Report::line_of(u32 pc) const {
  const Instruction& instruction = launch_->kernel.code[pc];
  return instruction.line != 0 ? u64{instruction.line} : u64{instruction.ptx_line} << 32;
}

Finding* Report::count(Rule rule, u64 line, u64 other_line) {
  const auto [entry, is_new] =
      findings_.try_emplace({rule, std::min(line, other_line), std::max(line, other_line)});
  std::optional<Finding>& finding = entry->second;
  if (finding) ++finding->count;
  if (!is_new) return nullptr;
  finding = finding_of(rule, launch_->options);
  return finding ? &*finding : nullptr;
}

void Report::withdraw(Rule rule, u32 pc, u32 other_pc, u64 times) {
  const auto [first, second] = std::minmax({line_of(pc), line_of(other_pc)});
  const auto entry = findings_.find({rule, first, second});
  if (entry->second && (entry->second->count -= times) == 0) findings_.erase(entry);
}

void Report::fill(Finding& finding, Account account) const {
  finding.message = std::move(account.message);
  for (const Party& party : account.parties)
    finding.accesses.push_back(describe(party.launch != nullptr ? *party.launch : *launch_, party));
}

void Report::fail(Kind kind, std::string message, const std::vector<Party>& parties) {
  if (fault_) return;
  fill(fault_.emplace(Finding{.kind = kind, .name = std::string(to_string(kind))}),
       {std::move(message), parties});
}

void Report::fail_assertion(std::string message, const Site& site) {
  if (!fault_) failed_assertion_ = true;
  fail(Kind::Trap, std::move(message), {{site}});
}

void Report::absorb(Report& later) {
  findings_.merge(later.findings_);
  for (const auto& [place, repeated] : later.findings_) {
    std::optional<Finding>& first = findings_[place];
    if (first && repeated) first->count += repeated->count;
  }
  printout.absorb(later.printout);
  if (!fault_) {
    fault_ = std::move(later.fault_);
    failed_assertion_ = later.failed_assertion_;
  }
  later.findings_.clear();
  later.fault_.reset();
  later.failed_assertion_ = false;
}

std::vector<Finding> Report::findings() const {
  std::vector<Finding> all;
  if (fault_) all.push_back(*fault_);
  for (const auto& [place, finding] : findings_) {
    if (finding) all.push_back(*finding);
  }
  return all;
}

}  // namespace flatir::sim
