#include <flatir/sim/explain.h>
#include <flatir/sim/libraries/session.h>

#include <sys/socket.h>

#include <set>

namespace flatir::sim::exec {

Result<sockaddr_un> socket_in(const std::string& folder) {
  const std::string path = folder + "/socket";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return error(Code::Io, "{} is too long a path for a socket", path)
        .help("set TMPDIR to a folder with a shorter one");
  }
  path.copy(address.sun_path, path.size());
  return address;
}

void transfer(Wire& wire, Settings& settings) {
  wire.text(settings.arch);
  wire.scalar(settings.options.check);
  wire.scalar(settings.options.seed);
  wire.scalar(settings.options.max_steps);
  wire.texts(settings.options.allow);
  wire.texts(settings.options.deny);
  wire.scalar(settings.record_bytes);
  wire.scalar(settings.shows_progress);
}

void transfer(Wire& wire, News& news) {
  const auto file = [&](Recording::File& it) {
    wire.text(it.path);
    wire.text(it.bytes);
  };
  wire.diagnostics(news.diagnostics);
  wire.texts(news.notes);
  wire.if_present(news.recording, [&](Recording& recording) {
    wire.text(recording.kernel);
    wire.scalar(recording.has_failed);
    file(recording.case_file);
    wire.each(recording.data, file);
  });
  wire.scalar(news.has_launched);
  wire.if_present(news.status, [&](std::string& status) { wire.text(status); });
}

std::string identity_of(const Diagnostic& diagnostic) {
  std::set<std::pair<std::string_view, std::uint32_t>> lines;
  for (const Label& label : diagnostic.labels)
    lines.emplace(label.location.file, label.location.span.line);
  std::string identity =
      lines.empty() || !diagnostic.finding ? diagnostic.message : diagnostic.finding->name;
  for (const auto& [file, line] : lines) identity += fmt::format("\n{}:{}", file, line);
  return identity;
}

void read_sources(const Diagnostic& diagnostic, Sources& sources) {
  for (const Label& label : diagnostic.labels) read_source(label.location.file, sources);
}

}  // namespace flatir::sim::exec
