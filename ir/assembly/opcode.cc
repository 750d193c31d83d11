#include <flatir/ir/assembly/opcode.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace flatir::ir {
namespace {

constexpr int kWarpLanes = 32;
/// Keeps the products of a made-up shape small.
constexpr int kLargestNumber = 256;

/// Takes `prefix` and the number after it off `text`. Gives 0 if they are not there.
int take_number(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return 0;
  int number = 0;
  const char* end = std::from_chars(text.begin() + prefix.size(), text.end(), number).ptr;
  if (number < 1 || number > kLargestNumber) return 0;
  text = {end, text.end()};
  return number;
}

int take_element_bits(std::string_view& type) {
  // The 6-bit floats each take a byte.
  constexpr std::pair<std::string_view, int> kNarrow[] = {
      {"e4m3", 8}, {"e5m2", 8}, {"e2m3", 8}, {"e3m2", 8}, {"ue8m0", 8}, {"s2f6", 8}, {"e2m1", 4}};
  for (const auto& [name, bits] : kNarrow) {
    if (!type.starts_with(name)) continue;
    type.remove_prefix(name.size());
    return bits;
  }
  for (const std::string_view prefix : {"bf", "tf", "b", "u", "s", "f"}) {
    if (const int bits = take_number(type, prefix)) return bits;
  }
  return 0;
}

}  // namespace

int bits_of_type(std::string_view modifier) {
  const int bits = take_element_bits(modifier);
  const int lanes = std::max(take_number(modifier, "x"), 1);
  return modifier.empty() ? bits * lanes : 0;
}

Opcode::Opcode(std::string_view text) : text_(text), modifiers_(split(text, '.')) {
  modifiers_.erase(modifiers_.begin());
}

bool Opcode::is(std::string_view family) const {
  return text_.starts_with(family) &&
         (text_.size() == family.size() || text_[family.size()] == '.');
}

bool Opcode::has(std::string_view modifier) const {
  const std::string_view stem = modifier.substr(0, modifier.size() - 1);
  if (modifier.ends_with('$')) return !modifiers_.empty() && modifiers_.back() == stem;
  return std::ranges::any_of(modifiers_, [&](std::string_view own) {
    return modifier.ends_with('*') ? own.starts_with(stem) : own == modifier;
  });
}

std::string_view Opcode::type() const {
  const auto found = std::find_if(modifiers_.rbegin(), modifiers_.rend(), bits_of_type);
  return found != modifiers_.rend() ? *found : "";
}

std::string_view Opcode::first_type() const {
  const auto found = std::ranges::find_if(modifiers_, bits_of_type);
  return found != modifiers_.end() ? *found : "";
}

int Opcode::vector_length() const {
  for (std::string_view modifier : modifiers_) {
    if (const int length = take_number(modifier, "v")) return length;
  }
  return 0;
}

int Opcode::coordinates() const {
  // A column, and four rows.
  if (has("tile::gather4") || has("tile::scatter4")) return 5;
  for (std::string_view modifier : modifiers_) {
    if (const int rank = take_number(modifier, ""); modifier == "d") return rank;
  }
  return 0;
}

std::array<int, 4> Opcode::fragment_registers() const {
  int m = 0;
  int n = 0;
  int k = 0;
  std::vector<int> bits;
  // These kinds give each element a byte, however narrow it is.
  const int least = has("kind::f8f6f4") || has("kind::mxf8f6f4") ? 8 : 1;
  for (std::string_view modifier : modifiers_) {
    if (const int width = bits_of_type(modifier)) {
      bits.push_back(std::max(width, least));
    } else if (const int rows = take_number(modifier, "m")) {
      m = rows;
      n = take_number(modifier, "n");
      k = take_number(modifier, "k");
    }
  }
  if (bits.size() < 4) return {};
  // A warp makes four f16 products of this shape at once.
  const int threads = has("m8n8k4") && has("f16") ? kWarpLanes / 4 : kWarpLanes;
  const auto registers = [&](int elements, int width) {
    return elements / threads * std::min(width, 32) / 32;
  };
  // A sparse A holds half of its elements.
  const int kept = has("sp*") ? k / 2 : k;
  return {registers(m * n, bits[0]), registers(m * kept, bits[1]), registers(k * n, bits[2]),
          registers(m * n, bits[3])};
}

}  // namespace flatir::ir
