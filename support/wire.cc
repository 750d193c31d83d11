#include <flatir/support/wire.h>

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace flatir {

void Wire::transfer(char* data, std::size_t size) {
  if (unread_) {
    unread_->remove_prefix(unread_->copy(data, size));
  } else {
    written_.append(data, size);
  }
}

void Wire::text(std::string& characters) {
  std::size_t size = characters.size();
  scalar(size);
  characters.resize(size);
  transfer(characters.data(), size);
}

void Wire::texts(std::vector<std::string>& items) {
  each(items, [&](std::string& item) { text(item); });
}

void Wire::diagnostics(std::vector<Diagnostic>& items) {
  const auto diagnostic = [&](Diagnostic& said) {
    scalar(said.code);
    scalar(said.severity);
    for (std::string* field : {&said.message, &said.hint, &said.error_kind}) text(*field);
    each(said.labels, [&](Label& label) {
      text(label.location.file);
      scalar(label.location.span);
      text(label.text);
    });
    texts(said.notes);
    if_present(said.finding, [&](FindingTag& finding) {
      text(finding.kind);
      text(finding.name);
      scalar(finding.count);
    });
    if_present(said.seed, [&](std::uint64_t& seed) { scalar(seed); });
  };
  each(items, diagnostic, Diagnostic(Code::Internal, ""));
}

std::string Wire::message() const {
  Wire header;
  std::size_t size = written_.size();
  header.scalar(size);
  return header.written_ + written_;
}

std::optional<Wire> Wire::of_message(std::string_view received) {
  Wire wire = reader(received);
  std::size_t size = 0;
  wire.scalar(size);
  return received.size() == sizeof size + size ? std::optional(wire) : std::nullopt;
}

void send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace flatir
