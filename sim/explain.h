#pragma once

// Internal: a finding as a diagnostic.

#include <flatir/sim/simulator.h>

#include <functional>

namespace flatir::sim {

/// Translates an access into the user's source lines and tensor elements.
struct Naming {
  std::function<Location(const Access&)> location;
  /// What lies at its address in global or shared memory, if that is known.
  std::function<std::optional<std::string>(const Access&)> element;
};

[[nodiscard]] Diagnostic explain(const Finding& finding, const Naming& naming);

/// "byte 16 of tile", for an access to shared memory by a kernel that is known only as PTX.
[[nodiscard]] std::string shared_place(const Access& access);

/// Adds a file that line information names, if it can be read.
void read_source(const std::string& path, Sources& sources);

/// Where the text of a line starts, for a compiler that gives no column.
[[nodiscard]] Location start_of_line(const std::string& file, std::uint32_t line,
                                     const Sources& sources);

/// The name of a kernel or a variable as its author wrote it, without scopes or parameters.
[[nodiscard]] std::string source_name(std::string_view symbol);

/// "gemm: 37 of 128 blocks", or "host code".
[[nodiscard]] std::string progress_text(const RunProgress& progress);

}  // namespace flatir::sim
