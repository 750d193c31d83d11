#pragma once

#include <flatir/sim/launch_ptx.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// CUDA kernels of our own, which the simulator's tests and benchmarks share.
namespace flatir::sim::workloads {

/// PTX with line information. The source is called "test.cu", and may include from `folder`.
Result<std::string> compile(const std::string& folder, const std::string& source,
                            std::string_view arch,
                            const std::vector<std::string>& definitions = {});

enum class Path : std::uint8_t { Mma, Wgmma, Tcgen05, Tcgen05Pair };

/// The kernels move 16 bits at a time, so two 8-bit floats count as one element, in `Problem::k`
/// too. Those must be K-major.
enum class Input : std::uint8_t { Float16, BFloat16, E4M3 };

struct GemmKernel {
  Path path = Path::Mma;
  Input input = Input::Float16;
  bool a_mn_major = false;
  bool b_mn_major = false;
  /// Whether `Problem::span` and `Problem::omit` are constants, as in a kernel built for speed.
  bool fixed = false;

  /// The oldest architecture that runs it.
  [[nodiscard]] std::string_view arch() const;
  [[nodiscard]] Result<std::string> compile(const std::string& folder) const;
};

/// D = A·Bᵀ + C, as `Problem` in ptx.cuh has it.
struct Problem {
  int m = 0;
  int n = 0;
  int k = 0;
  /// The swizzle's width, or 16 for none. The mma.sync kernel has its own.
  int span = 128;
  /// Which piece of synchronisation to leave out, or 0.
  int omit = 0;
};

/// The operands are stored as the kernel's major-ness says. C may be empty.
struct Matrices {
  std::vector<std::uint16_t> a;
  std::vector<std::uint16_t> b;
  std::vector<float> c;
  std::vector<float> d;
};

PtxLaunch gemm_launch(const GemmKernel& kernel, std::string ptx, const Problem& problem,
                      Matrices& matrices);

template <class T>
std::span<std::byte> bytes_of(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

}  // namespace flatir::sim::workloads
