#pragma once

// The GEMMs to measure, and the problems to measure them on.

#include <flatir/ir/arch.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>

namespace flatir::bench {

/// D (m, n) = A (m, k) times the transpose of B (n, k).
struct Shape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;

  /// Reads "4096" or "16x4096x11008".
  static Result<Shape> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] double operations() const;
};

[[nodiscard]] std::vector<Shape> standard_shapes();

using Definitions = decltype(ir::ScriptOptions::definitions);

/// A script whose function takes A, B and D, with values for its options.
struct Candidate {
  std::string path;
  Definitions definitions;
  std::vector<std::string> include_dirs{};
  /// If set, receives the text of the script and of its imports, for diagnostics to quote.
  Sources* sources = nullptr;

  /// A script whose shapes are constants gets them as M, N and K.
  [[nodiscard]] Result<ir::Module> module(Shape shape) const;
  /// "sm_90a.py STAGES=4".
  [[nodiscard]] std::string text() const;
};

/// The file in bench/gemm/ that holds our fastest GEMM for the target's tensor cores.
[[nodiscard]] std::string_view best_script_for(ir::Arch arch);

/// One for every combination of the values in sweeps such as "WARPS=(2,2),(2,4)".
Result<std::vector<Candidate>> sweep(const Candidate& base, std::span<const std::string> sweeps);

/// The module's exported function, if it is a GEMM of float16 or bfloat16.
Result<ir::Function> gemm_of(const ir::Module& module);

/// Normal random operands, the same for every implementation.
struct Problem {
  Shape shape;
  runtime::Array a;
  runtime::Array b;

  static Result<Problem> make(Shape shape, ir::DType dtype);

  /// A result full of NaN, which cannot pass for a right one.
  [[nodiscard]] Result<runtime::Array> poisoned_result() const;
  /// Compares the corners, and a few thousand elements all over, with float64 sums.
  [[nodiscard]] Result<> check_sample(const runtime::Array& result) const;
  /// Compares every element.
  [[nodiscard]] Result<> check_against(const runtime::Array& result,
                                       const runtime::Array& checked) const;
};

}  // namespace flatir::bench
