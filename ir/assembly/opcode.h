#pragma once

// Internal: what the dotted name of a PTX instruction says about its operands.

#include <array>
#include <string_view>
#include <vector>

namespace flatir::ir {

class Opcode {
 public:
  /// The text must outlive this object.
  explicit Opcode(std::string_view text);

  [[nodiscard]] std::string_view text() const { return text_; }
  /// Whether it is this instruction, such as "ld" or "st.async", with any modifiers.
  [[nodiscard]] bool is(std::string_view family) const;
  /// A `*` at the end stands for any ending, and a `$` asks for the last modifier.
  [[nodiscard]] bool has(std::string_view modifier) const;

  /// The last type among the modifiers, which is that of the operands that are read.
  [[nodiscard]] std::string_view type() const;
  [[nodiscard]] std::string_view first_type() const;
  /// The N of `.vN`, or 0.
  [[nodiscard]] int vector_length() const;
  /// How many coordinates a tensor copy takes.
  [[nodiscard]] int coordinates() const;
  /// How many registers hold a thread's part of D, A, B and C in an `mma`.
  [[nodiscard]] std::array<int, 4> fragment_registers() const;

 private:
  std::string_view text_;
  std::vector<std::string_view> modifiers_;
};

/// The width of a register of a type such as "b32" or "e4m3x2", or 0 for any other modifier.
[[nodiscard]] int bits_of_type(std::string_view modifier);

}  // namespace flatir::ir
