#pragma once

// The sections of a cubin, which is an ELF file. Its bytes are not trusted.

#include <flatir/support/result.h>

#include <elf.h>

#include <cstring>

namespace flatir {

/// A part of a cubin or a fatbin, or an error if it is not all there.
Result<std::string_view> slice_of(std::string_view image, std::uint64_t offset, std::uint64_t size);

template <class T>
Result<T> value_at(std::string_view image, std::uint64_t offset) {
  T value;
  std::memcpy(&value, FLATIR_TRY(slice_of(image, offset, sizeof value)).data(), sizeof value);
  return value;
}

class Elf {
 public:
  static Result<Elf> open(std::string_view bytes);

  [[nodiscard]] Result<Elf64_Shdr> section(std::uint64_t index) const;
  /// Those whose name starts with this, in the file's order.
  [[nodiscard]] Result<std::vector<Elf64_Shdr>> sections_starting(std::string_view prefix) const;
  [[nodiscard]] Result<std::optional<Elf64_Shdr>> section_named(std::string_view name) const;
  [[nodiscard]] Result<std::string_view> contents(const Elf64_Shdr& section) const;
  /// From the section at index `table`.
  [[nodiscard]] Result<std::string_view> string(std::uint64_t table, std::uint64_t offset) const;

 private:
  Elf(std::string_view bytes, const Elf64_Ehdr& header) : bytes_(bytes), header_(header) {}

  std::string_view bytes_;
  Elf64_Ehdr header_;
};

}  // namespace flatir
