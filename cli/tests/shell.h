#pragma once

// Runs the real program through a shell, as a user does.

#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>

namespace flatir::testing {

using ::testing::AllOf;

struct Ran {
  int status;
  std::string out;
  std::string err;
};

inline void PrintTo(const Ran& ran, std::ostream* out) {
  *out << "status " << ran.status << "\nstdout: " << ran.out << "\nstderr: " << ran.err;
}

auto prints(auto out, int status = 0) {
  return AllOf(::testing::Field(&Ran::status, status), ::testing::Field(&Ran::out, out));
}

inline auto says(const std::string& message) {
  return ::testing::Field(&Ran::err, HasSubstr(message));
}

inline auto fails(const std::string& message, int status = 1) {
  return AllOf(prints("", status), says(message));
}

/// It succeeds with this output, and with no warning.
inline auto gives(const std::string& out) {
  return AllOf(prints(out + '\n'), Not(says("warning")));
}

/// It succeeds with this output, and with a warning that has this text.
inline auto warns(const std::string& out, const std::string& warning) {
  return AllOf(prints(out + '\n'), says("warning["), says(warning));
}

class Shell : public ::testing::Test {
 protected:
  /// The program stands one folder above this test, in the build and in the GPU bundle.
  Ran sh(std::string_view command) {
    const std::string programs =
        std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
    folder.write("command.sh", command);
    const int status = std::system(
        fmt::format("cd '{}' && PATH='{}':$PATH bash -o pipefail command.sh </dev/null >out 2>err",
                    folder.path(), programs)
            .c_str());
    return {WEXITSTATUS(status), text("out"), text("err")};
  }
  std::string text(std::string_view name) {
    return std::string(must(read_file(folder / name)).view());
  }

  /// Writes the script that `run` runs, as k.py.
  void script(std::string_view source) { folder.write("k.py", source); }
  Ran run(std::string_view arguments) {
    return sh(fmt::format("flatir run k.py --device sim {}", arguments));
  }

  ScratchFolder folder;
};

}  // namespace flatir::testing
