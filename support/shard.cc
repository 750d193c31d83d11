#include <flatir/support/shard.h>

#include <charconv>

namespace flatir {

std::optional<Shard> Shard::parse(std::string_view text) {
  Shard shard;
  const char* slash = std::from_chars(text.begin(), text.end(), shard.index).ptr;
  if (slash == text.end() || *slash != '/' ||
      std::from_chars(slash + 1, text.end(), shard.count).ptr != text.end() || shard.index < 1 ||
      shard.index > shard.count) {
    return std::nullopt;
  }
  return shard;
}

}  // namespace flatir
