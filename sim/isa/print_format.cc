#include <flatir/sim/isa/print_format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace flatir::sim {
namespace {

constexpr std::string_view kPrintFlags = "-+ #0";
constexpr std::string_view kSignedConversions = "di";
constexpr std::string_view kUnsignedConversions = "ouxX";
constexpr std::string_view kFloatConversions = "eEfgGaA";
/// These take no size.
constexpr std::string_view kTextConversions = "csp";

/// The greatest width, and the greatest precision of a number.
constexpr u64 kMaxPrintedField = 1 << 16;

bool has_letter(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_letters(std::string_view& text, std::string_view letters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(taken.size());
  return taken;
}

u64 take_count(std::string_view& text) {
  u64 count = 0;
  for (const char digit : take_letters(text, "0123456789"))
    count = std::min<u64>(count * 10 + (digit - '0'), INT32_MAX);
  return count;
}

Result<> check_field(u64 size) {
  if (size <= kMaxPrintedField) return {};
  return error(Code::Simulation, "a field of {} characters exceeds the limit of {}", size,
               kMaxPrintedField);
}

/// A card leaves the digits to the host's C library too. That gets a format built from checked
/// parts, without the flag that C leaves undefined for a decimal integer.
template <class T>
Result<std::string> through_libc(const Conversion& conversion, std::string_view size, T value) {
  TRY(check_field(std::max(conversion.width, conversion.precision.value_or(0))));
  std::string flags = conversion.flags;
  if (has_letter("diu", conversion.type)) std::erase(flags, '#');
  const std::string format = fmt::format("%{}*.*{}{}", flags, size, conversion.type);
  const auto print = [&](char* out, std::size_t room) {
    return std::snprintf(out, room, format.c_str(), static_cast<int>(conversion.width),
                         conversion.precision ? static_cast<int>(*conversion.precision) : -1,
                         value);
  };
  std::string text(static_cast<std::size_t>(std::max(print(nullptr, 0), 0)), '\0');
  print(text.data(), text.size() + 1);
  return text;
}

}  // namespace

Result<Conversion> Conversion::take(std::string_view& format) {
  const std::string_view whole = format;
  format.remove_prefix(1);
  Conversion conversion{.flags = std::string(take_letters(format, kPrintFlags))};
  conversion.width_is_argument = take_prefix(format, "*");
  if (!conversion.width_is_argument) conversion.width = take_count(format);
  if (take_prefix(format, ".")) {
    conversion.precision_is_argument = take_prefix(format, "*");
    if (!conversion.precision_is_argument) conversion.precision = take_count(format);
  }
  const std::string_view size = take_letters(format, "hlLzjt");
  conversion.value_bits = size.empty() ? 32 : size == "h" ? 16 : 64;
  if (!format.empty()) {
    conversion.type = format.front();
    format.remove_prefix(1);
  }

  const auto is = [&](std::string_view types) { return has_letter(types, conversion.type); };
  const bool is_number =
      is(kSignedConversions) || is(kUnsignedConversions) || is(kFloatConversions);
  if (size.empty() ? is_number || is(kTextConversions)
                   : is_number && (size == "h" || size == "l" || size == "ll"))
    return conversion;
  return error(Code::Simulation, "CUDA does not define the conversion {:?}",
               whole.substr(0, whole.size() - format.size()));
}

void Conversion::fill_star(s32 argument) {
  if (std::exchange(width_is_argument, false)) {
    if (argument < 0) flags += '-';
    width = static_cast<u64>(std::abs(s64{argument}));
  } else if (std::exchange(precision_is_argument, false) && argument >= 0) {
    precision = argument;
  }
}

u32 Conversion::argument_bytes() const {
  return value_bits == 64 || has_letter(kFloatConversions, type) || has_letter("sp", type) ? 8 : 4;
}

Result<std::string> Conversion::render(u64 bits) const {
  if (type == 'c') return render(std::string(1, static_cast<char>(bits)));
  if (type == 'p') return render(bits != 0 ? fmt::format("{:#x}", bits) : "(nil)");
  if (has_letter(kFloatConversions, type))
    return through_libc(*this, "", std::bit_cast<double>(bits));
  const u32 spare = 64 - value_bits;
  if (has_letter(kSignedConversions, type))
    return through_libc(*this, "ll", static_cast<long long>(bits << spare) >> spare);
  return through_libc(*this, "ll", static_cast<unsigned long long>(bits << spare) >> spare);
}

Result<std::string> Conversion::render(std::string_view text) const {
  TRY(check_field(width));
  const std::string padding(width - std::min<u64>(width, text.size()), ' ');
  return has_letter(flags, '-') ? std::string(text) + padding : padding + std::string(text);
}

}  // namespace flatir::sim
