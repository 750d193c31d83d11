// A cubin is an ELF file. Its section ".nv.info" is a list of records: a format byte, an attribute
// byte and two bytes that, in the format of interest, give the size of what follows.

#include <flatir/codegen/nvrtc/cubin.h>

#include <elf.h>

#include <cstring>

namespace flatir::codegen {
namespace {

constexpr std::uint8_t kSizedFormat = 4;
constexpr std::uint8_t kFrameSize = 0x11;
constexpr std::uint8_t kRegisterCount = 0x2F;

struct RecordHeader {
  std::uint8_t format;
  std::uint8_t attribute;
  std::uint16_t size;
};

struct FunctionValue {
  std::uint32_t symbol;
  std::int32_t value;
};

Result<std::string_view> slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    return error(Code::DamagedFile, "the cubin is damaged");
  return bytes.substr(offset, size);
}

template <class T>
Result<T> read(std::string_view bytes, std::uint64_t offset) {
  T value;
  std::memcpy(&value, TRY(slice(bytes, offset, sizeof value)).data(), sizeof value);
  return value;
}

class Elf {
 public:
  Elf(std::string_view bytes, const Elf64_Ehdr& header) : bytes_(bytes), header_(header) {}

  [[nodiscard]] Result<Elf64_Shdr> section(std::uint64_t index) const {
    return read<Elf64_Shdr>(bytes_, header_.e_shoff + (index * sizeof(Elf64_Shdr)));
  }
  [[nodiscard]] Result<std::string_view> contents(const Elf64_Shdr& section) const {
    return slice(bytes_, section.sh_offset, section.sh_size);
  }
  [[nodiscard]] Result<std::string_view> string(std::uint64_t table, std::uint64_t offset) const {
    const std::string_view strings = TRY(contents(TRY(section(table))));
    const std::string_view rest = strings.substr(std::min<std::uint64_t>(offset, strings.size()));
    return rest.substr(0, rest.find('\0'));
  }

 private:
  std::string_view bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

Result<std::map<std::string, Usage>> read_usage(std::string_view cubin) {
  const auto header = TRY(read<Elf64_Ehdr>(cubin, 0));
  const Elf elf(cubin, header);
  std::map<std::string, Usage> usage;
  for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr info = TRY(elf.section(index));
    if (TRY(elf.string(header.e_shstrndx, info.sh_name)) != ".nv.info") continue;
    const Elf64_Shdr symbols = TRY(elf.section(info.sh_link));
    const std::string_view records = TRY(elf.contents(info));
    for (std::uint64_t offset = 0; offset < records.size();) {
      const auto record = TRY(read<RecordHeader>(records, offset));
      offset += sizeof record;
      if (record.format != kSizedFormat) continue;
      if (record.attribute == kFrameSize || record.attribute == kRegisterCount) {
        const auto [symbol, value] = TRY(read<FunctionValue>(records, offset));
        const auto entry =
            TRY(read<Elf64_Sym>(TRY(elf.contents(symbols)), symbol * sizeof(Elf64_Sym)));
        Usage& function = usage[std::string(TRY(elf.string(symbols.sh_link, entry.st_name)))];
        (record.attribute == kFrameSize ? function.stack_bytes : function.registers) = value;
      }
      offset += record.size;
    }
  }
  return usage;
}

}  // namespace flatir::codegen
