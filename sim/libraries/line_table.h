#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/support/elf.h>

#include <map>

namespace flatir::sim::exec {

/// The source line of each line of a cubin's PTX. The cubin has two DWARF line tables, which give
/// each machine instruction a line of the source and a line of the PTX. This joins them.
class SourceMap {
 public:
  /// Empty if the cubin lacks a table.
  static Result<SourceMap> of(const Elf& cubin);

  /// A `.loc`, or nothing for a line that no machine instruction came from.
  [[nodiscard]] std::string directive_before(u32 ptx_line) const;
  [[nodiscard]] std::string file_directives() const;

 private:
  /// A file counts from 1.
  std::map<u32, std::pair<u32, u32>> file_and_line_;
  std::vector<std::string> files_;
};

}  // namespace flatir::sim::exec
