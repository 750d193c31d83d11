#include <flatir/engine/selection.h>
#include <flatir/golden/reference.h>
#include <flatir/golden/weak.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::golden {
namespace {

using ir::Value;
using runtime::Array;

bool is_finite(Value value) { return std::isfinite(value.to_double()); }
bool is_zero_or_not_finite(Value value) { return value.to_double() == 0 || !is_finite(value); }

/// The numbers of a reference that the case file spells out, and that the user has thus seen.
std::optional<std::vector<Value>> spelled_out(const Output& output) {
  const auto* input = std::get_if<engine::Input>(&output.reference);
  if (const auto* numbers = std::get_if<engine::Numbers>(input)) return numbers->values;
  if (std::get_if<engine::Zeros>(input) != nullptr) return std::vector<Value>();
  return std::nullopt;
}

enum class Fit : std::uint8_t { Fails, WithinTolerance, Exact };

/// An output's reference in the output's own type, on which wrong answers can be tried.
class Target {
 public:
  Target(const Output& output, ir::DType dtype, const Array& expected)
      : dtype_(dtype), tolerance_(tolerance_of(output, dtype)), expected_(expected) {}

  Value operator[](std::int64_t i) const {
    return dtype_.is_float() ? cast(expected_[i], dtype_) : expected_[i];
  }

  [[nodiscard]] bool everywhere(const auto& holds) const {
    for (std::int64_t i = 0; i < expected_.size(); ++i) {
      if (!holds((*this)[i])) return false;
    }
    return true;
  }

  /// How well a wrong answer matches. If the tolerance hides every finite element, a few NaNs or
  /// infinities do not make the reference strong. They do count among exact values, as in a mask of
  /// 0 and -inf, where they are what the function must compute.
  [[nodiscard]] Fit fit(const auto& answer) const {
    bool exact = true;
    bool missed = false;
    for (std::int64_t i = 0; i < expected_.size(); ++i) {
      const Value wanted = (*this)[i];
      if (matches(answer(i), wanted, Close{0, 0})) continue;
      if (!is_finite(wanted)) {
        missed = true;
      } else if (matches(answer(i), wanted, tolerance_)) {
        exact = false;
      } else {
        return Fit::Fails;
      }
    }
    return !exact ? Fit::WithinTolerance : missed ? Fit::Fails : Fit::Exact;
  }

  [[nodiscard]] Fit fit_of_constant(double number) const {
    const Value value = Value::from_double(dtype_, number);
    return fit([&](std::int64_t) { return value; });
  }

  [[nodiscard]] std::string describe() const {
    double largest = 0;
    for (std::int64_t i = 0; i < expected_.size(); ++i) {
      if (is_finite((*this)[i])) largest = std::max(largest, std::fabs((*this)[i].to_double()));
    }
    return fmt::format(
        "the reference's finite values reach {:.3g} in size, and the tolerance is {}", largest,
        match(
            tolerance_, [](Ulps ulps) { return fmt::format("ulps = {}", ulps.count); },
            [](Close close) {
              return fmt::format("rtol = {}, atol = {}", close.rtol, close.atol);
            }));
  }

 private:
  ir::DType dtype_;
  Tolerance tolerance_;
  const Array& expected_;
};

Diagnostic weak(const Location& location, std::string message, std::string_view remedy) {
  return case_warning(location, std::move(message))
      .help(fmt::format("{}; if this is meant, give the run `allow = [\"{}\"]`", remedy,
                        kWeakReference));
}

/// Whether a trivial result is only the edge of what the case checks: a tensor is empty, or a sweep
/// over inputs passes through it. Another `define` makes another kernel, which needs its own check.
bool is_edge_case(const Comparison& trivial, std::span<const Comparison> comparisons) {
  const Run& run = *trivial.run;
  return std::ranges::any_of(comparisons, [&](const Comparison& other) {
    if (other.weakness || other.output != trivial.output) return false;
    return trivial.has_empty_tensor || (other.run->location.span == run.location.span &&
                                        other.run->setup.definitions == run.setup.definitions);
  });
}

}  // namespace

std::optional<Weakness> weakness_of(const Run& run, const Output& output, const Array& before,
                                    const Array& expected) {
  const auto found = [&](std::string_view pattern, std::string_view remedy) {
    return weak(output.location, fmt::format(fmt::runtime(pattern), output.name), remedy);
  };
  if (expected.size() == 0) {
    return Weakness{found("`{}` is empty in every run that could check it",
                          "add a size at which it has elements"),
                    true};
  }

  const Target target(output, before.dtype().element(), expected);
  const std::optional<std::vector<Value>> spelled = spelled_out(output);
  const bool meant = spelled && std::ranges::all_of(*spelled, is_zero_or_not_finite);
  if (target.everywhere(std::not_fn(is_finite))) {
    if (meant) return std::nullopt;
    const auto is_nan = [](Value value) { return std::isnan(value.to_double()); };
    return Weakness{found(target.everywhere(is_nan) ? "the reference of `{}` is NaN everywhere"
                                                    : "the reference of `{}` is finite nowhere",
                          "choose inputs that keep the result finite")};
  }

  const Fit zeros = target.fit_of_constant(0);
  const Fit unchanged = run.inputs.contains(output.name)
                            ? target.fit([&](std::int64_t i) { return before[i]; })
                            : Fit::Fails;
  const auto too_wide = [&](std::string_view pattern) {
    return Weakness{
        found(pattern, "tighten the tolerance, or scale the inputs").note(target.describe())};
  };
  if (zeros == Fit::WithinTolerance) return too_wide("zeros would pass for `{}`");
  if (unchanged == Fit::WithinTolerance) return too_wide("`{}` would pass unchanged");
  // If zeros are the exact answer, they do not test the tolerance. Try a number that every type can
  // hold instead.
  if (zeros == Fit::Exact && target.fit_of_constant(96) != Fit::Fails)
    return too_wide("even numbers far from zero would pass for `{}`");

  if (unchanged == Fit::Exact && !spelled) {
    return Weakness{found("`{}` would pass unchanged, since its reference equals its input",
                          "choose inputs that the function changes"),
                    true};
  }
  if (zeros == Fit::Exact && !meant) {
    return Weakness{found("zeros would pass for `{}`, since its reference is zero everywhere",
                          "choose other inputs, or write `values = 0`"),
                    true};
  }
  return std::nullopt;
}

Result<std::optional<Weakness>> circularity_of(const Output& output, const ir::Module& script,
                                               const ir::Function& tested) {
  const auto* host = std::get_if<HostFunction>(&output.reference);
  if (host == nullptr || !TRY(engine::narrowed_to(host->name, script)).contains(tested.name()))
    return std::optional<Weakness>();
  return std::optional(
      Weakness{weak(output.location,
                    fmt::format("the reference `{}` calls `{}`, which it is meant to check",
                                host->name, tested.name()),
                    "compute the result in another way")});
}

std::optional<Weakness> weakness_of_returns(const Run& run, std::span<const Value> returned) {
  if (!run.returns || run.returns->size() != returned.size()) return std::nullopt;
  if (returned.empty() && run.outputs.empty()) {
    return Weakness{weak(run.location, "this run compares no value, since `returns` is empty",
                         "give it `outputs`")};
  }
  for (std::size_t i = 0; i < returned.size(); ++i) {
    const Value written = (*run.returns)[i];
    const ir::DType type = returned[i].type;
    if (type.is_float() && !is_zero_or_not_finite(written) &&
        is_zero_or_not_finite(cast(written, type))) {
      return Weakness{
          weak(run.location,
               fmt::format("`returns` has {}, which {} rounds to {}", to_string(written),
                           to_string(type), to_string(cast(written, type))),
               "choose inputs whose result the type can hold")};
    }
  }
  return std::nullopt;
}

std::vector<Diagnostic> weak_references(std::span<const Comparison> comparisons) {
  struct Group {
    Diagnostic warning;
    const Run* first;
    std::size_t others = 0;
  };
  std::vector<Group> groups;
  for (const Comparison& comparison : comparisons) {
    if (!comparison.weakness || comparison.run->setup.levels.allowed.contains(kWeakReference))
      continue;
    const Weakness& weakness = *comparison.weakness;
    if (weakness.trivial_result && is_edge_case(comparison, comparisons)) continue;
    const auto same = std::ranges::find_if(groups, [&](const Group& group) {
      return group.first->location.span == comparison.run->location.span &&
             group.warning.message == weakness.warning.message;
    });
    if (same != groups.end()) {
      ++same->others;
    } else {
      groups.push_back({weakness.warning, comparison.run});
    }
  }

  std::vector<Diagnostic> warnings;
  for (auto& [warning, first, others] : groups) {
    if (!first->point.empty()) {
      const std::string more = others == 0 ? "" : fmt::format(", and {} more of the sweep", others);
      warning.notes.insert(warning.notes.begin(), "at the point " + first->point + more);
    }
    if (first->setup.levels.denied.contains(kWeakReference)) warning.severity = Severity::Error;
    warnings.push_back(std::move(warning));
  }
  return warnings;
}

std::vector<Diagnostic> weak_error(const Diagnostic& failure, std::string_view expected,
                                   const Location& location) {
  const std::string code = to_string(failure.code);
  // An error in the script itself points at a line of it.
  const bool about_the_case = failure.labels.empty() &&
                              (failure.code == Code::Definition || failure.code == Code::NotFound);
  if (!about_the_case || expected.find(code) != std::string_view::npos) return {};
  return {
      case_warning(location, "the expected error is about the case's `define` or `function`")
          .note(failure.message)
          .help(fmt::format("correct that key; if this is meant, write `error = \"{}\"`", code))};
}

}  // namespace flatir::golden
