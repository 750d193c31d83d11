#pragma once

// What `flatir exec` and the libraries in its children say to each other. They share a temporary
// folder, which holds the settings and a socket. A child reports through the socket and waits for
// the answer, so a finding is shown in its place among the program's output, even where the
// program's own standard error is captured.

#include <flatir/sim/simulator.h>
#include <flatir/support/result.h>
#include <flatir/support/wire.h>

#include <sys/un.h>

namespace flatir::sim::exec {

/// The environment variable that names the folder, and the files in it.
inline constexpr const char* kSessionVariable = "FLATIR_EXEC";
inline constexpr const char* kSettingsFile = "/settings";
/// Written at each Ctrl-C, which stops the long launches that began before it.
inline constexpr const char* kInterruptFile = "/interrupt";
Result<sockaddr_un> socket_in(const std::string& folder);

struct Settings {
  std::string arch;
  Options options;
  /// The most that recordings may take, or 0 if none are wanted.
  std::uint64_t record_bytes = 0;
  bool shows_progress = false;
};

/// A launch as a golden case.
struct Recording {
  struct File {
    /// From the folder of the recordings. It follows from the contents.
    std::string path;
    std::string bytes;
  };

  std::string kernel;
  bool has_failed = false;
  /// Its path follows from the kernel and the shape of the launch.
  File case_file;
  /// Empty if they are too large.
  std::vector<File> data;
};

/// What one call has to report.
struct News {
  std::vector<Diagnostic> diagnostics;
  std::vector<std::string> notes;
  std::optional<Recording> recording;
  /// Set for the first launch of a process.
  bool has_launched = false;
  /// How far a long launch has come. It is empty once the launch has ended.
  std::optional<std::string> status;

  [[nodiscard]] bool empty() const {
    return diagnostics.empty() && notes.empty() && !recording && !has_launched && !status;
  }
};

void transfer(Wire& wire, Settings& settings);
void transfer(Wire& wire, News& news);

/// The same for a finding that recurs on the same lines.
[[nodiscard]] std::string identity_of(const Diagnostic& diagnostic);

/// Adds the files that a diagnostic points into, as far as they can be read.
void read_sources(const Diagnostic& diagnostic, Sources& sources);

}  // namespace flatir::sim::exec
