#include <flatir/support/subprocess.h>
#include <flatir/support/wire.h>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace flatir {

Result<std::unique_ptr<Subprocess>> Subprocess::start(std::vector<std::string> command) {
  constexpr int kCannotRun = 127;
  const auto refusal = [&] {
    return error(Code::Io, "cannot start {}: {}", command.front(),
                 std::generic_category().message(errno));
  };
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  std::unique_ptr<Subprocess> process(new Subprocess);
  // Unlike a pipe, a file never blocks a program that prints while we wait for its answer.
  process->output_ = ::memfd_create("output", MFD_CLOEXEC);
  std::array<int, 2> ends{};
  if (process->output_ < 0 ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return refusal();
  process->channel_ = ends[0];
  process->child_ = ::fork();
  if (process->child_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(ends[1], STDIN_FILENO);
    ::dup2(process->output_, STDOUT_FILENO);
    ::dup2(process->output_, STDERR_FILENO);
    ::execvp(words.front(), words.data());
    std::perror(words.front());
    ::_exit(kCannotRun);
  }
  const Result<> forked = process->child_ > 0 ? Result<>() : refusal();
  ::close(ends[1]);
  TRY(forked);
  return process;
}

Subprocess::~Subprocess() {
  if (child_ > 0) {
    ::kill(child_, SIGKILL);
    wait();
  }
  ::close(channel_);
  ::close(output_);
}

void Subprocess::send(std::string_view bytes) const { send_all(channel_, bytes); }

std::optional<std::string> Subprocess::receive(std::size_t bytes) const {
  std::string received;
  std::array<char, 1 << 16> chunk{};
  while (received.size() < bytes) {
    const ssize_t count =
        ::read(channel_, chunk.data(), std::min(chunk.size(), bytes - received.size()));
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    received.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
  return received;
}

int Subprocess::wait() {
  constexpr int kSignalled = 128;
  ::shutdown(channel_, SHUT_WR);
  // Stays a failure if the child cannot be waited for.
  int status = SIGKILL;
  while (child_ > 0 && ::waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = -1;
  return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string Subprocess::take_output() {
  std::string text;
  std::array<char, 1 << 12> chunk{};
  for (ssize_t count = 0; (count = ::pread(output_, chunk.data(), chunk.size(), taken_)) > 0;
       taken_ += count)
    text.append(chunk.data(), count);
  return text;
}

}  // namespace flatir
