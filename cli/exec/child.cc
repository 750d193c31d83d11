#include <flatir/cli/exec/child.h>
#include <flatir/support/descriptor.h>
#include <flatir/support/file.h>

#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <list>

namespace flatir::cli {
namespace {

namespace fs = std::filesystem;
using sim::exec::News;

Diagnostic system_failure(std::string_view action) {
  return error(Code::Io, "cannot {}: {}", action, std::generic_category().message(errno));
}

Result<fs::path> installed_libraries() {
  std::error_code ignored;
  const fs::path programs = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  // A build and a wheel have them beside the program, and CMake installs them as libraries.
  for (const char* place : {"exec", FLATIR_EXEC_FROM_PROGRAMS}) {
    if (fs::exists(programs / place / "libcuda.so.1", ignored)) return programs / place;
  }
  return error(Code::Driver, "this flatir was built without the libraries for `exec`")
      .help("build it with the headers of CUDA 13");
}

/// The folder that `flatir exec` shares with its children. It also holds links to the libraries:
/// under the names that a linker looks for, and by a path that LD_PRELOAD can spell.
class SessionFolder {
 public:
  SessionFolder() = default;
  SessionFolder(const SessionFolder&) = delete;
  ~SessionFolder() {
    std::error_code ignored;
    if (!path_.empty()) fs::remove_all(path_, ignored);
  }

  Result<> create(sim::exec::Settings& settings) {
    const fs::path libraries = TRY(installed_libraries());
    std::error_code failure;
    std::string path = fs::absolute(fs::temp_directory_path(failure) / "flatir-XXXXXX", failure);
    if (path.find_first_of(" :") != std::string::npos) {
      return error(Code::Io, "the loader cannot preload from {}", path)
          .help("set TMPDIR to a folder with no space or colon in its path");
    }
    if (::mkdtemp(path.data()) == nullptr) return system_failure("make a temporary folder");
    path_ = path;

    constexpr std::pair<const char*, const char*> kLinks[] = {
        {"libcuda.so.1", "libcuda.so.1"},
        {"libcuda.so", "libcuda.so.1"},
        {"libcudart.so.13", "libcudart.so.13"},
        {"libcudart.so", "libcudart.so.13"},
        {kCublas, kCublas},
        {"python", "python"}};
    for (const auto& [name, target] : kLinks) {
      if (::symlink((libraries / target).c_str(), (path_ / name).c_str()) != 0)
        return system_failure("make a link in " + path);
    }
    Wire wire = Wire::writer();
    transfer(wire, settings);
    return write_file(path + sim::exec::kSettingsFile, wire.message());
  }

  /// Only this process and its children see the change.
  void enter_environment() const {
    const auto add = [](const char* variable, const std::string& paths, bool in_front) {
      const char* old = std::getenv(variable);
      const std::string value = old == nullptr || *old == '\0' ? paths
                                : in_front                     ? paths + ':' + old
                                                               : old + (':' + paths);
      ::setenv(variable, value.c_str(), 1);
    };
    ::setenv(sim::exec::kSessionVariable, path_.c_str(), 1);
    // Preloading outweighs a program's RPATH. A sanitizer's runtime must stay first.
    for (const char* name : {"libcuda.so.1", "libcudart.so.13", kCublas}) {
      if (std::error_code missing; fs::exists(path_ / name, missing))
        add("LD_PRELOAD", path_ / name, false);
    }
    add("LD_LIBRARY_PATH", path_, true);
    add("PYTHONPATH", path_ / "python", true);
  }

  [[nodiscard]] std::string path() const { return path_; }

 private:
  static constexpr const char* kCublas = "libflatir_cublas.so";

  fs::path path_;
};

Result<pid_t> spawn(std::span<const std::string> command, const sigset_t& mask) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  // flatir ignores these for itself.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  sigaddset(&restored, SIGXFSZ);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  ::posix_spawnattr_setsigmask(&attributes, &mask);
  ::posix_spawnattr_setsigdefault(&attributes, &restored);
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, words[0], nullptr, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  if (failure == 0) return child;
  return error(failure == ENOENT ? Code::NotFound : Code::Launch, "cannot run `{}`: {}", command[0],
               std::generic_category().message(failure));
}

/// A process that is sending its news.
struct Caller {
  explicit Caller(int connection) : socket(connection) {}

  Descriptor socket;
  std::string received;

  /// Returns whether it has finished, or died.
  bool listen(const std::function<void(News&)>& hear) {
    std::array<char, 1 << 16> chunk;
    const ssize_t count = ::read(socket.number(), chunk.data(), chunk.size());
    if (count <= 0) return true;
    std::optional<Wire> wire = Wire::of_message(received.append(chunk.data(), count));
    if (!wire) return false;
    News news;
    transfer(*wire, news);
    hear(news);
    send_all(socket.number(), "!");
    return true;
  }
};

/// Passes a signal on, unless it came from the terminal, which has sent it to the child as well.
std::optional<int> status_after_signal(int signals, pid_t child, const SessionFolder& folder) {
  signalfd_siginfo signal{};
  if (::read(signals, &signal, sizeof signal) != sizeof signal) return std::nullopt;
  if (signal.ssi_signo == SIGINT)
    std::ignore = write_file(folder.path() + sim::exec::kInterruptFile, "");
  if (signal.ssi_signo != SIGCHLD && signal.ssi_code != SI_KERNEL)
    ::kill(child, static_cast<int>(signal.ssi_signo));
  int status = 0;
  return ::waitpid(child, &status, WNOHANG) == child ? std::optional(status) : std::nullopt;
}

}  // namespace

Result<int> run_child(std::span<const std::string> command, sim::exec::Settings settings,
                      const std::function<void(News&)>& hear) {
  sigset_t handled;
  sigset_t blocked_before;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&handled, signal);
  ::sigprocmask(SIG_BLOCK, &handled, &blocked_before);
  // If it were ignored, the child's status would be lost.
  std::signal(SIGCHLD, SIG_DFL);

  SessionFolder folder;
  TRY(folder.create(settings));
  const sockaddr_un address = TRY(sim::exec::socket_in(folder.path()));
  const Descriptor signals(::signalfd(-1, &handled, SFD_CLOEXEC));
  const Descriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!signals ||
      ::bind(listener.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener.number(), SOMAXCONN) != 0)
    return system_failure("listen to the program");
  folder.enter_environment();
  const pid_t child = TRY(spawn(command, blocked_before));

  for (std::list<Caller> callers;;) {
    std::vector<pollfd> events{{signals.number(), POLLIN}, {listener.number(), POLLIN}};
    for (const Caller& caller : callers) events.push_back({caller.socket.number(), POLLIN});
    if (::poll(events.data(), events.size(), -1) < 0) continue;
    std::size_t position = 2;
    callers.remove_if(
        [&](Caller& it) { return events[position++].revents != 0 && it.listen(hear); });
    if (events[1].revents != 0)
      callers.emplace_back(::accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC));
    if (events[0].revents == 0) continue;
    if (const std::optional<int> status = status_after_signal(signals.number(), child, folder))
      return *status;
  }
}

}  // namespace flatir::cli
