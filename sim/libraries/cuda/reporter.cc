#include <flatir/sim/libraries/cuda/reporter.h>
#include <flatir/support/descriptor.h>

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace flatir::sim::exec {
namespace {

std::string render_with_sources(const Diagnostic& diagnostic) {
  Sources sources;
  read_sources(diagnostic, sources);
  return render(diagnostic, sources);
}

/// Each delivery has a connection of its own, so forking and closing descriptors do no harm.
bool deliver(News& news) {
  const char* folder = std::getenv(kSessionVariable);
  const Result<sockaddr_un> address = socket_in(folder != nullptr ? folder : "");
  if (folder == nullptr || !address) return false;
  const Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* const place = reinterpret_cast<const sockaddr*>(&*address);
  if (TEMP_FAILURE_RETRY(::connect(socket.number(), place, sizeof *address)) != 0) return false;
  Wire wire = Wire::writer();
  transfer(wire, news);
  send_all(socket.number(), wire.message());
  char receipt = 0;
  return TEMP_FAILURE_RETRY(::recv(socket.number(), &receipt, 1, 0)) == 1;
}

}  // namespace

void Reporter::add(Diagnostic diagnostic) {
  untaken_.try_emplace(identity_of(diagnostic), diagnostic);
  news.diagnostics.push_back(std::move(diagnostic));
}

void Reporter::note(std::string text) {
  if (noted_.insert(text).second) news.notes.push_back(std::move(text));
}

void Reporter::send() {
  if (news.empty()) return;
  News sent = std::exchange(news, {});
  if (deliver(sent)) return;
  for (const Diagnostic& diagnostic : sent.diagnostics)
    std::fputs(render_with_sources(diagnostic).c_str(), stderr);
}

void Reporter::show_status(std::string text) {
  News running{.status = std::move(text)};
  deliver(running);
  news.status = "";
}

const char* Reporter::take_findings(int& errors) {
  taken_.clear();
  errors = 0;
  for (const auto& [identity, diagnostic] : std::exchange(untaken_, {})) {
    const bool is_error = diagnostic.severity == Severity::Error;
    taken_.insert(is_error ? 0 : taken_.size(), render_with_sources(diagnostic));
    errors += is_error ? 1 : 0;
  }
  return taken_.c_str();
}

}  // namespace flatir::sim::exec
