// A random change of bytes seldom leaves PTX that decodes. So most mutations swap whole words and
// statements.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "target.h"

namespace {

constexpr std::string_view kEdgeNumbers[] = {
    "0",          "1",          "2",    "3",    "4",         "8",
    "16",         "31",         "32",   "33",   "64",        "128",
    "256",        "512",        "1024", "8192", "65536",     "0x7FFFFFFF",
    "0x80000000", "0xFFFFFFFF", "-1",   "-16",  "0x1000000", "0x8000000000000000"};

enum class Word : std::uint8_t { Number, Modifier, Name };

/// The words of one sort. A modifier keeps its dot.
std::vector<std::string_view> words_in(std::string_view text, Word wanted) {
  const auto is_letter = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '%' || c == ':';
  };
  std::vector<std::string_view> words;
  for (auto start = text.begin(); start != text.end();) {
    const bool starts_word = *start == '.' || is_letter(*start);
    const auto end = starts_word ? std::find_if_not(start + 1, text.end(), is_letter) : start + 1;
    const Word sort = *start == '.'                    ? Word::Modifier
                      : *start >= '0' && *start <= '9' ? Word::Number
                                                       : Word::Name;
    if (starts_word && sort == wanted) words.emplace_back(start, end);
    start = end;
  }
  return words;
}

std::vector<std::string_view> statements_in(std::string_view text) {
  std::vector<std::string_view> statements;
  for (std::size_t end = 0; (end = text.find(';')) != std::string_view::npos;
       text.remove_prefix(end + 1))
    statements.push_back(text.substr(0, end + 1));
  return statements;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  std::mt19937 random(seed);
  const auto any_of = [&](std::span<const std::string_view> all) {
    return all[random() % all.size()];
  };
  // A quarter each for statements and for bytes, and half for words.
  const auto way = random() % 4;
  const auto sort = static_cast<Word>(random() % 3);
  const std::string_view text(data, size);
  const std::vector<std::string_view> pieces =
      way == 0 ? statements_in(text) : words_in(text, sort);
  if (way == 1 || pieces.empty()) return LLVMFuzzerMutate(data, size, max_size);

  const std::string_view old = any_of(pieces);
  std::string fresh(any_of(pieces));
  if (way != 0 && sort == Word::Number) {
    fresh = any_of(kEdgeNumbers);
  } else if (way == 0 || sort == Word::Modifier) {
    // These can also be added or taken away.
    if (const auto edit = random() % 3; edit != 0)
      fresh = edit == 1 ? std::string(old) + fresh : "";
  }
  return std::string(text).replace(old.data() - data, old.size(), fresh).copy(data, max_size);
}
