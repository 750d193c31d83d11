#pragma once

#include <flatir/engine/arguments.h>
#include <flatir/ir/module.h>
#include <flatir/sim/simulator.h>

#include <string>
#include <vector>

namespace flatir::bench {

struct Observation {
  std::vector<sim::Finding> findings;
  /// The bytes of all the tensors.
  std::vector<std::byte> result;
};

/// A compiled script, whose host code can launch other PTX in place of its own.
class Subject {
 public:
  static Result<Subject> make(const ir::Module& script, const engine::Inputs& inputs);

  [[nodiscard]] const ir::Module& compiled() const { return compiled_; }
  [[nodiscard]] std::string_view own_ptx() const { return image_.data.view(); }

  /// Runs under the checker. It fails if the PTX cannot be loaded or launched, which says nothing
  /// about synchronisation.
  [[nodiscard]] Result<Observation> run(std::string_view ptx, std::uint64_t seed) const;

 private:
  Subject(ir::Module compiled, ir::Image image, ir::Function entry, engine::Arguments arguments)
      : compiled_(std::move(compiled)),
        image_(std::move(image)),
        entry_(std::move(entry)),
        arguments_(std::move(arguments)) {}

  ir::Module compiled_;
  ir::Image image_;
  ir::Function entry_;
  engine::Arguments arguments_;
};

}  // namespace flatir::bench
