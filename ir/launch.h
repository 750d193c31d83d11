#pragma once

#include <flatir/ir/builder.h>

#include <array>

namespace flatir::ir {

/// How a kernel is launched, as a device region or a `tirx.launch` call holds it.
///
/// A region's operands are the values, its attribute "cuda.launch_fields" names each ("grid.x",
/// ...), and "cuda.kernel_attrs" is a Dict. A region with no operands takes its launch from the
/// thread hierarchy inside it. A launch call has the values as attributes of those same names.
struct LaunchConfig {
  /// Each has up to three extents, and the missing ones are 1. The grid counts blocks.
  Operands grid;
  Operands block;
  Operands cluster;
  std::optional<Operand> dynamic_smem_bytes;
  /// Lets the kernel start before the one ahead of it in the stream has ended.
  std::optional<Operand> programmatic_stream_serialization;
  /// kMinBlocksPerSm and kMaxRegistersPerThread.
  NamedOperands kernel_attrs;

  static LaunchConfig of(RegionStmt device_entry);
  static LaunchConfig of(Call launch);

  /// The field of that name among those that hold one value, or else null.
  std::optional<Operand>* scalar(std::string_view name);

  /// With each expression replaced.
  [[nodiscard]] LaunchConfig map(const std::function<Expr(Expr)>& replace) const;
  /// The values by field name, in the order that a region holds them.
  [[nodiscard]] NamedOperands fields() const;
};

/// The fields that hold one value, by name.
inline constexpr std::array kLaunchScalars{
    std::pair(std::string_view("dynamic_smem_bytes"), &LaunchConfig::dynamic_smem_bytes),
    std::pair(std::string_view("programmatic_stream_serialization"),
              &LaunchConfig::programmatic_stream_serialization)};

inline constexpr std::string_view kLaunchFields = "cuda.launch_fields";
inline constexpr std::string_view kKernelAttrs = "cuda.kernel_attrs";
inline constexpr std::string_view kMinBlocksPerSm = "min_blocks_per_sm";
inline constexpr std::string_view kMaxRegistersPerThread = "max_registers_per_thread";

/// Emits a region that runs on the GPU.
void device_entry(Builder& builder, const LaunchConfig& launch, SeqStmt body);
void device_entry(Builder& builder, const LaunchConfig& launch, const Builder::Body& body);

/// The rules of both operators, for their rows.
Result<> check_launch(Node device_entry_or_launch);

}  // namespace flatir::ir
