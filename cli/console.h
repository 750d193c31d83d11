#pragma once

// What the commands share: reading their FILE, and writing results and diagnostics.

#include <flatir/cli/commands.h>
#include <flatir/cli/status_line.h>
#include <flatir/ir/module.h>

#include <map>
#include <set>

namespace flatir::cli {

enum class MessageFormat : std::uint8_t { Human, Json };

class Console {
 public:
  using Names = std::set<std::string, std::less<>>;

  explicit Console(MessageFormat format)
      : format_(format), status_(format == MessageFormat::Human) {}

  [[nodiscard]] MessageFormat format() const { return format_; }

  /// Reads a whole script or packed module. For a packed one, only its directory of functions is
  /// verified. If `used` is given, it receives the names of the -D definitions that were read, and
  /// unused ones are no error.
  Result<ir::Module> open(const Source& source, Names* used = nullptr);
  /// Reads and checks the module. With `--func`, it keeps only that function and those that it
  /// calls.
  Result<ir::Module> load(const Source& source);
  /// With `--func` that function alone, and else the whole module.
  Result<ir::Module> select(const Source& source, Names* used = nullptr);

  /// To standard output, where a full disk or a closed pipe is an error.
  static Result<> write(std::string_view text);
  /// A remark that is no diagnostic, to standard error.
  void say(std::string_view line) const;
  void report(Diagnostic diagnostic);
  /// Reports what a call or a launch gave. The list is cut for a person, and whole in JSON. Where a
  /// seed is named, so are the options that repeat it; `input_seed` is that of any random inputs.
  void report_all(std::span<const Diagnostic> diagnostics,
                  std::optional<std::uint64_t> input_seed = std::nullopt);
  /// Whether any warning has been reported.
  [[nodiscard]] bool has_warned() const { return has_warned_; }
  /// The code or finding that is most worth explaining among those reported, or "".
  [[nodiscard]] const std::string& topic() const { return topic_; }

  /// `say` and `report` clear it. A command that shows it must clear it before `write`.
  StatusLine& status() { return status_; }

  /// The files that `report` quotes.
  Sources& sources() { return sources_; }
  /// A script's line without its indentation, or "" if the line is unknown.
  [[nodiscard]] std::string_view line_at(const Location& location) const;

  /// For a command that fails with another status than 1.
  std::optional<int> exit_status;

 private:
  MessageFormat format_;
  mutable StatusLine status_;
  /// The path of each script by its name. Locations hold only the name, so that modules store
  /// no paths.
  std::map<std::string, std::string> paths_;
  Sources sources_;
  bool has_warned_ = false;
  std::string topic_;
  bool topic_is_error_ = false;
};

/// Splits each NAME=VALUE. `what` names the option in errors, which are errors of usage.
Result<std::map<std::string, std::string, std::less<>>> split_pairs(
    std::span<const std::string> pairs, std::string_view what);

/// Whether standard output is a terminal, and NO_COLOR is unset or empty.
[[nodiscard]] bool wants_colour();

/// Writes a binary file, unless that would be to a terminal.
Result<> write_binary(const std::string& path, std::string_view bytes);

}  // namespace flatir::cli
