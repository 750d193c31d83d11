#include <flatir/codegen/cuda/names.h>
#include <flatir/codegen/cuda/prelude.h>
#include <flatir/support/c_names.h>
#include <flatir/support/strings.h>

#include <cctype>
#include <unordered_set>

namespace flatir::codegen {
namespace {

/// C++'s keywords, and the names that C gives a meaning everywhere.
constexpr std::string_view kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class compl concept const consteval constexpr constinit const_cast continue co_await"
    " co_return co_yield decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
    " void volatile wchar_t while xor xor_eq"
    " NULL assert offsetof va_arg va_copy va_end va_start linux unix main";

/// The variables and functions that generated CUDA could mean.
constexpr std::string_view kOfCuda =
    "threadIdx blockIdx blockDim gridDim warpSize min max memcpy printf snippets"
    " sqrt floor ceil trunc rint exp exp2 log log2 sin cos tanh erf rsqrt pow";

bool is_reserved(std::string_view name) {
  static const auto reserved = [] {
    std::vector<std::string_view> words = split(kKeywords, ' ');
    std::ranges::copy(split(kOfCuda, ' '), std::back_inserter(words));
    return std::unordered_set(words.begin(), words.end());
  }();
  return reserved.contains(name) || is_prelude_name(name);
}

/// Underscores at the start or in pairs, and CUDA's prefixes, could be the compiler's macros.
std::string identifier(std::string_view hint) {
  std::string name;
  for (const unsigned char letter : hint) {
    if (letter < 0x80 && std::isalnum(letter) != 0) {
      name += static_cast<char>(letter);
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  const bool needs_prefix = name.empty() || std::isdigit(name[0]) != 0 || name.starts_with("CU") ||
                            name.starts_with("NV") ||
                            (name.starts_with("cuda") && !name.starts_with("cuda_"));
  return needs_prefix ? 'v' + name : name;
}

}  // namespace

bool is_keyword(std::string_view name) {
  return std::ranges::count(split(kKeywords, ' '), name) != 0;
}

bool is_usable_name(std::string_view name) { return is_c_name(name) && !is_reserved(name); }

std::string Names::claim(std::string_view hint) {
  const std::string stem = identifier(hint);
  const bool is_outer_stem = outer_ != nullptr && outer_->suffixes_.contains(stem);
  int& suffix =
      suffixes_.try_emplace(stem, is_outer_stem ? outer_->suffixes_.at(stem) : 0).first->second;
  const int previous = suffix;
  std::string name = stem;
  while (taken_.contains(name) || (outer_ != nullptr && outer_->taken_.contains(name)) ||
         is_reserved(name)) {
    name = stem + (stem.ends_with('_') ? "" : "_") + std::to_string(++suffix);
  }
  taken_.insert(name);
  claimed_.push_back({name, stem, previous});
  return name;
}

void Names::release(std::size_t mark) {
  for (; claimed_.size() > mark; claimed_.pop_back()) {
    taken_.erase(claimed_.back().name);
    suffixes_[claimed_.back().stem] = claimed_.back().previous_suffix;
  }
}

}  // namespace flatir::codegen
