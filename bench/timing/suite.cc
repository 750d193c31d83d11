#include "suite.h"

#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

namespace flatir::bench {
namespace {

using ir::Feature;
using ir::Target;

Values gemm_shape(std::int64_t m, std::int64_t n, std::int64_t k) {
  return {{"M", std::to_string(m)}, {"N", std::to_string(n)}, {"K", std::to_string(k)}};
}

Values in_groups(Values shape, int groups) {
  shape["G"] = std::to_string(groups);
  return shape;
}

/// The four products of a layer of a model that is 4,096 wide, for each number of tokens.
std::vector<Values> layers(std::initializer_list<int> tokens) {
  std::vector<Values> shapes;
  for (const int m : tokens) {
    for (const auto& [n, k] : {std::pair(6144, 4096), {4096, 4096}, {14336, 4096}, {4096, 14336}})
      shapes.push_back(gemm_shape(m, n, k));
  }
  return shapes;
}

std::vector<Values> dense_shapes() {
  // From decoding one sequence, through reading a prompt, to training.
  std::vector<Values> shapes = layers({1, 16, 128, 512, 2048, 8192});
  // Ragged: a prompt of any length, and a vocabulary padded only to 8.
  shapes.push_back(gemm_shape(1357, 11008, 4096));
  shapes.push_back(gemm_shape(1000, 50264, 768));
  for (int side = 512; side <= 8192; side *= 2) shapes.push_back(gemm_shape(side, side, side));
  return shapes;
}

std::vector<Values> expert_shapes() {
  std::vector<Values> shapes;
  for (const int m : {256, 4096, 16384}) {
    shapes.push_back(in_groups(gemm_shape(m, 4096, 4096), 8));
    shapes.push_back(in_groups(gemm_shape(m, 1536, 2048), 32));
  }
  return shapes;
}

Values heads(int of_queries, int of_keys, int length) {
  return {{"H", std::to_string(of_queries)},
          {"G", std::to_string(of_keys)},
          {"M", std::to_string(length)},
          {"N", std::to_string(length)}};
}

/// 16,384 tokens and 16 heads, in sequences of each length.
std::vector<Values> attention_shapes() {
  std::vector<Values> shapes;
  for (int length = 1024; length <= 16384; length *= 2) {
    const int count = 16 * 16384 / length;
    shapes.push_back(heads(count, count, length));
  }
  return shapes;
}

Values rows(int count, int length) {
  return {{"M", std::to_string(count)}, {"N", std::to_string(length)}};
}

std::string_view dense(Target target) {
  if (target.has(Feature::Tcgen05)) return "sm_100a.py";
  return target.has(Feature::Wgmma) ? "sm_90a.py" : "sm_80.py";
}

std::string_view dense_fp8(Target target) { return target.has(Feature::Fp8) ? dense(target) : ""; }

std::string_view dense_int8(Target target) {
  const bool lacks_it = target.has(Feature::Tcgen05) && !target.has(Feature::Tcgen05Int8);
  return lacks_it ? "sm_80.py" : dense(target);
}

std::string_view attention(Target target) {
  if (target.has(Feature::Tcgen05)) return "attention_sm_100a.py";
  return target.has(Feature::Wgmma) ? "attention_sm_90a.py" : "attention_sm_80.py";
}

std::string_view only_with(Feature feature, Target target, std::string_view script) {
  return target.has(feature) ? script : "";
}

std::vector<Suite> make_suites() {
  using enum Task;
  const auto fp8_blocks = [](Target on) { return only_with(Feature::Wgmma, on, "fp8_blocks.py"); };
  const auto grouped = [](Target on) { return only_with(Feature::Wgmma, on, "grouped.py"); };
  const auto scaled = [](Target on) { return only_with(Feature::Tcgen05, on, "block_scaled.py"); };
  const auto split_k = [](Target) { return std::string_view("split_k.py"); };
  const auto int4 = [](Target) { return std::string_view("int4_weights.py"); };
  const auto rms_norm = [](Target) { return std::string_view("rms_norm.py"); };
  // Whole tiles, so that a script with constant shapes can do it too.
  const Values cube = gemm_shape(512, 512, 512);
  const Values skinny = gemm_shape(16, 256, 2048);
  const std::vector<Values> large = layers({128, 2048, 8192});
  // clang-format off
  return {
      {"gemm",       Gemm, dense,      {},                           dense_shapes(),   cube},
      {"bf16",       Gemm, dense,      {{"dtype", "bfloat16"}},      dense_shapes(),   cube},
      {"fp8",        Gemm, dense_fp8,  {{"dtype", "float8_e4m3fn"}}, dense_shapes(),   cube},
      {"int8",       Gemm, dense_int8, {{"dtype", "int8"}},          large,            cube},
      {"tf32",       Gemm, dense,      {{"dtype", "float32"}},       large,            cube},
      {"fp8-blocks", Gemm, fp8_blocks, {},                           large,            cube},
      {"mxfp8",      Gemm, scaled,     {{"format", "mxfp8"}},        large,            cube},
      {"nvfp4",      Gemm, scaled,     {{"format", "nvfp4"}},        large,            cube},
      {"int4",       Gemm, int4,       {},                           layers({1, 16}),  skinny},
      {"split-k",    Gemm, split_k,    {},                           layers({1, 16}),  skinny},
      {"grouped",    Gemm, grouped,    {},                           expert_shapes(),  in_groups(cube, 5)},
      {"attention",        Attention,       attention, {},                   attention_shapes(), heads(2, 1, 512)},
      {"causal-attention", CausalAttention, attention, {{"causal", "True"}}, attention_shapes(), heads(2, 1, 512)},
      {"rms-norm", RmsNorm, rms_norm, {}, {rows(16, 4096), rows(8192, 4096), rows(8192, 8192)}, rows(16, 4096)},
  };
  // clang-format on
}

}  // namespace

Result<Values> parse_shape(std::string_view text) {
  std::vector<std::int64_t> extents;
  for (const std::string_view part : split(text, 'x')) {
    std::int32_t extent = 0;
    const bool whole = std::from_chars(part.begin(), part.end(), extent).ptr == part.end();
    extents.push_back(whole ? extent : 0);
  }
  if (extents.size() == 1) extents.resize(3, extents[0]);
  if (extents.size() != 3 || std::ranges::min(extents) < 1)
    return error(Code::Argument, "a shape is a positive SIZE or MxNxK, not `{}`", text);
  return gemm_shape(extents[0], extents[1], extents[2]);
}

std::string shape_text(Values sizes) {
  std::vector<std::string> parts;
  if (sizes.contains("M") && sizes.contains("N") && sizes.contains("K")) {
    parts.push_back(fmt::format("{}x{}x{}", sizes["M"], sizes["N"], sizes["K"]));
    for (const char* name : {"M", "N", "K"}) sizes.erase(name);
  }
  for (const auto& [name, value] : sizes) parts.push_back(fmt::format("{}={}", name, value));
  return parts.empty() ? "its own sizes" : fmt::format("{}", fmt::join(parts, " "));
}

std::span<const Suite> suites() {
  static const std::vector<Suite> all = make_suites();
  return all;
}

const Suite* find_suite(std::string_view name) {
  const auto found = std::ranges::find(suites(), name, &Suite::name);
  return found != suites().end() ? &*found : nullptr;
}

std::string installed_scripts() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path programs = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  // A build, a wheel and a bundle have them beside the program, and CMake installs them as data.
  const fs::path beside = programs / "suite";
  return fs::exists(beside, ignored) ? beside : programs / FLATIR_SUITE_FROM_PROGRAMS;
}

}  // namespace flatir::bench
