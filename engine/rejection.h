#pragma once

// Takes the complaints of NVRTC and of its assembler back to the line of the user's PTX or CUDA.

#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/ir/module.h>
#include <flatir/sim/simulator.h>

namespace flatir::engine {

/// One error in NVRTC's log.
struct Complaint {
  /// The assembler's line is one of the PTX. It is 0 if the complaint has none.
  sim::SourceLine place;
  std::string text;
  bool from_assembler = false;

  /// Without its place.
  [[nodiscard]] Diagnostic explained() const;
};

[[nodiscard]] std::vector<Complaint> complaints_in(std::string_view log);

/// What each `.loc` before a line of NVRTC's PTX says, starting with the nearest.
[[nodiscard]] std::vector<sim::SourceLine> lines_before(std::string_view ptx,
                                                        std::uint32_t ptx_line);

/// Whether it has PTX or a snippet of CUDA, which NVRTC may reject through no fault of flatir's.
[[nodiscard]] bool spells_out_code(const ir::Function& function);

/// `failure` is what compiling `source` gave, and `functions` are those that it was generated from.
[[nodiscard]] Diagnostic explain_rejection(const Diagnostic& failure, const std::string& source,
                                           codegen::NvrtcOptions options,
                                           const std::vector<ir::Function>& functions);

}  // namespace flatir::engine
