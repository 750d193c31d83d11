// One child process for each case. The child sends its verdict back through a pipe.

#include <flatir/golden/suite.h>
#include <flatir/support/file.h>

#include <poll.h>
#include <sys/prctl.h>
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

/// Writes or reads the parts of a verdict that a child decides, so that the two cannot disagree.
template <class Wire>
void transfer(Wire& wire, Verdict& verdict) {
  const auto each = [&](auto& items, const auto& visit) {
    std::size_t count = items.size();
    wire.scalar(count);
    items.resize(count);
    for (auto& item : items) visit(item);
  };
  const auto text = [&](std::string& characters) {
    each(characters, [&](char& c) { wire.scalar(c); });
  };
  wire.scalar(verdict.skipped);
  each(verdict.notes, text);
  each(verdict.runs, text);
  each(verdict.problems, [&](Problem& problem) {
    text(problem.text);
    text(problem.map.legend);
    each(problem.map.rows, text);
  });
}

struct Writer {
  std::string bytes;
  void scalar(auto& value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
};

struct Reader {
  std::string_view bytes;
  void scalar(auto& value) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  }
};

[[noreturn]] void serve(const CaseFiles& files, const Options& options, int pipe) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Verdict verdict = run_case(files, options);
  Writer writer;
  transfer(writer, verdict);
  ::dup2(pipe, STDOUT_FILENO);
  ::_exit(write_file("-", writer.bytes) ? 0 : 1);
}

/// A running child, which is stopped if it is dropped.
class Job {
 public:
  Job(std::size_t index, pid_t child, int pipe) : index_(index), child_(child), pipe_(pipe) {}
  Job(const Job&) = delete;
  ~Job() {
    ::close(pipe_);
    if (child_ != 0) stop();
  }

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] int pipe() const { return pipe_; }
  [[nodiscard]] std::chrono::duration<double> age() const { return Clock::now() - start_; }

  /// Whether the child has closed its end.
  bool receive() {
    std::array<char, 1 << 14> chunk{};
    const ssize_t count = ::read(pipe_, chunk.data(), chunk.size());
    if (count > 0) received_.append(chunk.data(), count);
    return count == 0 || (count < 0 && errno != EINTR);
  }

  Verdict finish(const CaseFiles& files, bool ended) {
    Verdict verdict{.name = files.name, .path = files.path(), .seconds = age().count()};
    const int status = ended ? reap() : stop();
    if (!ended) {
      verdict.problems.push_back(
          {fmt::format("the case was stopped at its time limit, after {:.1f} s", verdict.seconds)});
    } else if (WIFSIGNALED(status)) {
      verdict.problems.push_back(
          {fmt::format("the case crashed: {}", ::strsignal(WTERMSIG(status)))});
    } else if (status != 0 || received_.empty()) {
      verdict.problems.push_back(
          {fmt::format("the case's process exited with status {}", WEXITSTATUS(status))});
    } else {
      Reader reader{received_};
      transfer(reader, verdict);
    }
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

  std::size_t index_;
  pid_t child_;
  int pipe_;
  Clock::time_point start_ = Clock::now();
  std::string received_;
};

Result<> start(std::list<Job>& running, std::span<const CaseFiles> cases, std::size_t index,
               const Options& options) {
  const auto refusal = [] {
    return error(Code::Io, "cannot start a process: {}", std::generic_category().message(errno));
  };
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return refusal();
  const pid_t child = ::fork();
  if (child == 0) serve(cases[index], options, ends[1]);
  const Result<> started = child > 0 ? Result<>() : refusal();
  ::close(ends[1]);
  running.emplace_back(index, std::max(child, 0), ends[0]);
  return started;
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
  std::list<Job> running;
  for (std::size_t next = 0; next < cases.size() || !running.empty();) {
    while (next < cases.size() && running.size() < jobs)
      TRY(start(running, cases, next++, options));
    std::vector<pollfd> pipes;
    for (const Job& job : running) pipes.push_back({.fd = job.pipe(), .events = POLLIN});
    ::poll(pipes.data(), pipes.size(), kPollMilliseconds);

    auto pipe = pipes.begin();
    for (auto job = running.begin(); job != running.end(); ++pipe) {
      const bool ended = pipe->revents != 0 && job->receive();
      if (!ended && job->age() < schedule.time_limit) {
        ++job;
        continue;
      }
      const Verdict& verdict = verdicts[job->index()] = job->finish(cases[job->index()], ended);
      if (schedule.progress) TRY(schedule.progress(verdict));
      job = running.erase(job);
    }
  }
  return verdicts;
}

}  // namespace flatir::golden
