#pragma once

#include <flatir/sim/libraries/cuda/arguments.h>
#include <flatir/sim/libraries/session.h>

namespace flatir::sim::exec {

/// Makes a golden case of one launch. Each allocation that the kernel can reach becomes a tensor,
/// and each address a reference to one, so the case runs wherever its tensors are put.
class Recorder {
 public:
  /// Before the launch. It saves no inputs if the tensors are larger than `max_bytes` together.
  Recorder(const AcceptedLaunch& accepted, u64 max_bytes);

  [[nodiscard]] const std::string& kernel() const { return recording_.kernel; }
  /// The same for launches of one kernel with the same sizes, numbers and outcome.
  [[nodiscard]] std::string path(bool has_failed) const;
  /// After the launch. One that changed no tensor and has no error makes no case.
  std::optional<Recording> finish(bool has_failed);

 private:
  struct Tensor {
    std::string name;
    std::string dtype;
    u64 element_bytes = 1;
    /// In the device's memory, or among the arguments for one that is passed by value.
    std::span<const std::byte> bytes;
    const Allocation* allocation = nullptr;
    /// The addresses in it, as the case spells them, and the bytes that they take.
    std::string pointers;
    std::vector<Interval> pointer_bytes;
    std::string before;

    /// With zeros in the place of the addresses.
    [[nodiscard]] std::string contents() const;
  };

  std::size_t tensor_for(const Allocation& allocation, ParameterName suggestion);
  /// As the case spells the address or the tensor map that these bytes start with, and its size.
  std::pair<std::string, u64> reference_to(std::span<const std::byte> bytes,
                                           const FoundPointer& pointer,
                                           const ParameterName& suggestion);
  std::string argument(std::size_t index, const ParameterName& name);
  void find_pointers(std::size_t tensor);
  [[nodiscard]] std::string launch_table(std::string_view arguments,
                                         std::string_view variables) const;
  void save_inputs(u64 max_bytes);
  std::string store(const Tensor& tensor, const std::string& contents);

  const AcceptedLaunch& accepted_;
  std::vector<Tensor> tensors_;
  /// All of the case but its run.
  std::string heading_;
  Recording recording_;
  bool has_inputs_ = false;
};

}  // namespace flatir::sim::exec
