// Cases run in child processes. A child is sent the index of a case, and answers with its verdict.

#include <flatir/golden/suite.h>
#include <flatir/support/wire.h>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>
#include <thread>

namespace flatir::golden {
namespace {

using Clock = std::chrono::steady_clock;

void transfer(Wire& wire, Verdict& verdict) {
  wire.diagnostics(verdict.diagnostics);
  wire.scalar(verdict.skipped);
  for (auto* texts : {&verdict.notes, &verdict.runs, &verdict.warnings}) wire.texts(*texts);
  wire.each(verdict.problems, [&](Problem& problem) {
    wire.text(problem.text);
    wire.text(problem.map.legend);
    wire.texts(problem.map.rows);
  });
}

std::string encode(Verdict verdict) {
  Wire wire = Wire::writer();
  transfer(wire, verdict);
  return wire.message();
}

[[noreturn]] void serve(std::span<const CaseFiles> cases, const Options& options, int socket) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (std::size_t index = 0; ::recv(socket, &index, sizeof index, MSG_WAITALL) == sizeof index;)
    send_all(socket, encode(run_case(cases[index], options)));
  ::_exit(1);
}

/// A child process, which is stopped if it is dropped.
class Worker {
 public:
  Worker(pid_t child, int socket) : child_(child), socket_(socket) {}
  Worker(const Worker&) = delete;
  ~Worker() {
    ::close(socket_);
    if (child_ != 0) stop();
  }

  [[nodiscard]] int socket() const { return socket_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::chrono::duration<double> age() const { return Clock::now() - start_; }

  void assign(std::size_t index) {
    index_ = index;
    start_ = Clock::now();
    received_.clear();
    send_all(socket_, {reinterpret_cast<const char*>(&index), sizeof index});
  }

  /// Whether the child has answered in full, or died.
  bool receive() {
    std::array<char, 1 << 14> chunk;
    const ssize_t count = ::read(socket_, chunk.data(), chunk.size());
    if (count > 0) received_.append(chunk.data(), count);
    return count > 0 ? Wire::of_message(received_).has_value() : count == 0 || errno != EINTR;
  }

  Verdict finish(const CaseFiles& files, const Options& options, bool ended) {
    Verdict verdict{.name = files.name,
                    .path = files.path(),
                    .flags = options.flags(),
                    .seconds = age().count()};
    if (std::optional<Wire> reader = Wire::of_message(received_)) {
      transfer(*reader, verdict);
      return verdict;
    }
    const int status = ended ? reap() : stop();
    verdict.problems.push_back(
        {!ended ? fmt::format("the case was stopped at its time limit, after {:.1f} s",
                              verdict.seconds)
         : WIFSIGNALED(status)
             ? fmt::format("the case crashed: {}", ::strsignal(WTERMSIG(status)))
             : fmt::format("the case's process exited with status {}", WEXITSTATUS(status))});
    return verdict;
  }

 private:
  int stop() {
    ::kill(child_, SIGKILL);
    return reap();
  }
  int reap() {
    int status = 0;
    while (::waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    return status;
  }

  pid_t child_;
  int socket_;
  std::size_t index_ = 0;
  Clock::time_point start_;
  std::string received_;
};

Result<> add_worker(std::list<Worker>& workers, std::span<const CaseFiles> cases,
                    const Options& options) {
  const auto refusal = [] {
    return error(Code::Io, "cannot start a process: {}", std::generic_category().message(errno));
  };
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return refusal();
  const pid_t child = ::fork();
  if (child == 0) serve(cases, options, ends[1]);
  const Result<> started = child > 0 ? Result<>() : refusal();
  ::close(ends[1]);
  workers.emplace_back(std::max(child, 0), ends[0]);
  return started;
}

/// Starting a process costs more than a snapshot does. But a kernel that faults leaves a card's
/// context unusable, so a process that has run anything takes no other case.
bool leaves_worker_clean(const Verdict& verdict) {
  return verdict.runs.empty() && verdict.status() == Verdict::Status::Passed;
}

}  // namespace

Result<std::vector<Verdict>> run_cases(std::span<const CaseFiles> cases, const Options& options,
                                       const Schedule& schedule) {
  constexpr int kPollMilliseconds = 50;
  const std::size_t jobs =
      schedule.jobs != 0 ? schedule.jobs : std::max(1U, std::thread::hardware_concurrency());
  // Built here once, and not again in each child.
  static_cast<void>(ir::Registry::builtin());

  std::vector<Verdict> verdicts(cases.size());
  std::list<Worker> workers;
  for (std::size_t next = 0; next < cases.size() || !workers.empty();) {
    while (next < cases.size() && workers.size() < jobs) {
      TRY(add_worker(workers, cases, options));
      workers.back().assign(next++);
    }
    std::vector<pollfd> sockets;
    std::vector<std::string_view> running;
    for (const Worker& worker : workers) {
      sockets.push_back({.fd = worker.socket(), .events = POLLIN});
      running.push_back(cases[worker.index()].name);
    }
    if (schedule.waiting) schedule.waiting(running);
    ::poll(sockets.data(), sockets.size(), kPollMilliseconds);

    auto worker = workers.begin();
    for (const pollfd& socket : sockets) {
      const auto polled = worker++;
      const bool ended = socket.revents != 0 && polled->receive();
      if (!ended && polled->age() < schedule.time_limit) continue;
      const std::size_t index = polled->index();
      const Verdict& verdict = verdicts[index] = polled->finish(cases[index], options, ended);
      if (schedule.progress) TRY(schedule.progress(verdict));
      if (next < cases.size() && leaves_worker_clean(verdict)) {
        polled->assign(next++);
      } else {
        workers.erase(polled);
      }
    }
  }
  return verdicts;
}

}  // namespace flatir::golden
