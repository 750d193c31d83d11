#include <flatir/support/elf.h>

#include <algorithm>

namespace flatir {

Result<std::string_view> slice_of(std::string_view image, std::uint64_t offset,
                                  std::uint64_t size) {
  if (offset > image.size() || size > image.size() - offset)
    return error(Code::DamagedFile, "the image of the device code is damaged");
  return image.substr(offset, size);
}

Result<Elf> Elf::open(std::string_view bytes) {
  return Elf(bytes, TRY(value_at<Elf64_Ehdr>(bytes, 0)));
}

Result<Elf64_Shdr> Elf::section(std::uint64_t index) const {
  return value_at<Elf64_Shdr>(bytes_, header_.e_shoff + (index * sizeof(Elf64_Shdr)));
}

Result<std::vector<Elf64_Shdr>> Elf::sections_starting(std::string_view prefix) const {
  std::vector<Elf64_Shdr> found;
  for (std::uint64_t index = 0; index < header_.e_shnum; ++index) {
    const Elf64_Shdr candidate = TRY(section(index));
    if (TRY(string(header_.e_shstrndx, candidate.sh_name)).starts_with(prefix))
      found.push_back(candidate);
  }
  return found;
}

Result<std::optional<Elf64_Shdr>> Elf::section_named(std::string_view name) const {
  for (const Elf64_Shdr& candidate : TRY(sections_starting(name))) {
    if (TRY(string(header_.e_shstrndx, candidate.sh_name)) == name) return std::optional(candidate);
  }
  return std::optional<Elf64_Shdr>();
}

Result<std::string_view> Elf::contents(const Elf64_Shdr& section) const {
  return slice_of(bytes_, section.sh_offset, section.sh_size);
}

Result<std::string_view> Elf::string(std::uint64_t table, std::uint64_t offset) const {
  const std::string_view strings = TRY(contents(TRY(section(table))));
  const std::string_view rest = strings.substr(std::min<std::uint64_t>(offset, strings.size()));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace flatir
