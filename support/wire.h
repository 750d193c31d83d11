#pragma once

// Values as bytes, between flatir's own processes. One `transfer` function both writes and reads a
// type, so that the two cannot disagree. Nothing is stored in this form.

#include <flatir/support/diagnostic.h>

namespace flatir {

/// Writes values, or reads them back in the same order.
class Wire {
 public:
  static Wire writer() { return {}; }
  static Wire reader(std::string_view bytes) {
    Wire wire;
    wire.unread_ = bytes;
    return wire;
  }

  void scalar(auto& value) { transfer(reinterpret_cast<char*>(&value), sizeof value); }
  void text(std::string& characters);
  void texts(std::vector<std::string>& items);
  void diagnostics(std::vector<Diagnostic>& items);

  /// `blank` is for items that have no default value.
  void each(auto& items, const auto& visit, const auto&... blank) {
    std::size_t count = items.size();
    scalar(count);
    items.resize(count, blank...);
    for (auto& item : items) visit(item);
  }
  template <class T>
  void if_present(std::optional<T>& item, const auto& visit) {
    bool present = item.has_value();
    scalar(present);
    if (present) visit(item ? *item : item.emplace());
  }

  /// What has been written, with its length in front.
  [[nodiscard]] std::string message() const;
  /// A reader of such a message, once all of it has arrived.
  static std::optional<Wire> of_message(std::string_view received);

 private:
  void transfer(char* data, std::size_t size);

  std::string written_;
  std::optional<std::string_view> unread_;
};

/// Errors are ignored, because the next read notices that the peer has died.
void send_all(int socket, std::string_view bytes);

}  // namespace flatir
