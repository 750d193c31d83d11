#pragma once

#include <flatir/sim/simulator.h>
#include <flatir/support/result.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace flatir::sim {

/// An argument passed by value.
struct Value {
  std::vector<std::byte> bytes;
  /// If set, the bytes are instead those of this one of `PtxLaunch::buffers`, with its patches.
  std::optional<std::size_t> buffer{};

  template <class T>
  static Value of(const T& value) {
    const auto view = std::as_bytes(std::span(&value, 1));
    return {{view.begin(), view.end()}};
  }
};

/// The address of one of `PtxLaunch::buffers`.
struct Pointer {
  std::size_t buffer = 0;
  /// In bytes. The address may lie outside the buffer.
  std::int64_t offset = 0;
};

/// A tiled tensor map over one of the buffers. Dimension 0 is innermost.
struct TensorMapArgument {
  std::size_t buffer = 0;
  /// u8, u16, u32, s32, u64, s64, f16, bf16, f32, f64, f32.ftz, tf32, tf32.ftz, b4x16, b4x16_p64 or
  /// b6x16_p32. Extents and boxes count single elements, even of 4 or 6 bits.
  std::string type;
  std::vector<std::uint64_t> extents;
  /// In bytes, from dimension 1 on. Empty for a dense tensor.
  std::vector<std::uint64_t> strides;
  std::vector<std::uint32_t> box;
  /// 0, 32, 64 or 128 bytes.
  std::uint32_t swizzle = 0;
  /// Whether the kernel takes the address of a copy in global memory, instead of the map itself.
  bool by_pointer = false;
  /// Where the tensor starts in its buffer, in bytes.
  std::uint64_t offset = 0;
  /// A copy takes every so many elements of each dimension. Empty for all of them.
  std::vector<std::uint32_t> steps;
  /// The size of the pieces that a swizzle moves: 16 bytes, or under a swizzle of 128 also 32
  /// or 64.
  std::uint32_t swizzle_atom = 16;
  /// Whether a load gives NaN outside the tensor, instead of zero.
  bool fills_with_nan = false;
};

using Argument = std::variant<Value, Pointer, TensorMapArgument>;

/// An address or a tensor map inside a buffer, as in a struct or a table of pointers. Only the
/// kernel sees it: the buffer keeps its own bytes there.
struct Patch {
  std::size_t buffer = 0;
  std::uint64_t offset = 0;
  Argument value;
};

/// A `__device__` or `__constant__` variable, which holds a buffer of its size in the place of an
/// allocation.
struct ModuleVariable {
  std::string name;
  std::size_t buffer = 0;
};

struct PtxLaunch {
  std::string ptx;
  /// May be empty if the module has one kernel.
  std::string kernel;
  Dim3 grid;
  Dim3 block;
  std::optional<Dim3> cluster;
  std::uint32_t shared_bytes = 0;
  /// Copied to the device before the launch, and back after it.
  std::vector<std::span<std::byte>> buffers;
  std::vector<Argument> arguments;
  /// Whether all blocks run at once, so that they can wait for each other.
  bool cooperative = false;
  std::vector<Patch> patches{};
  std::vector<ModuleVariable> variables{};
};

/// What a launch has to fit.
struct PtxInterface {
  std::string kernel;
  /// The name of each parameter, and its size in bytes.
  std::vector<std::pair<std::string, std::uint64_t>> parameters;
  /// The same for each of the module's variables in global or constant memory.
  std::map<std::string, std::uint64_t> variables;
};

/// `kernel` may be empty if the module has one.
Result<PtxInterface> interface_of(std::string ptx, std::string_view kernel);

/// How many bytes the kernel receives for it. Any buffer that it names must exist.
[[nodiscard]] std::size_t size_of(const Argument& argument, const PtxLaunch& launch);

/// Whether a card of this compute capability, such as 90, runs the PTX.
Result<bool> card_runs(int capability, std::string ptx);

/// The oldest architecture that `model_for` knows and that runs this PTX, such as "sm_90a".
Result<std::string> arch_for(std::string ptx);

/// Runs a kernel from any compiler to its end. The driver may be the simulator's or a card's.
/// `addresses` receives the device address of each buffer, which is how findings name them.
Result<> launch_ptx(const Driver& driver, const PtxLaunch& launch,
                    std::vector<std::uint64_t>* addresses = nullptr);

}  // namespace flatir::sim
