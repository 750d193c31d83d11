// A cubin is an ELF file. Its section ".nv.info" is a list of records: a format byte, an attribute
// byte and two bytes that, in the format of interest, give the size of what follows.

#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/support/elf.h>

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

}  // namespace

Result<std::map<std::string, Usage>> read_usage(std::string_view cubin) {
  const Elf elf = TRY(Elf::open(cubin));
  std::map<std::string, Usage> usage;
  const std::optional<Elf64_Shdr> info = TRY(elf.section_named(".nv.info"));
  if (!info) return usage;
  const Elf64_Shdr symbols = TRY(elf.section(info->sh_link));
  const std::string_view records = TRY(elf.contents(*info));
  for (std::uint64_t offset = 0; offset < records.size();) {
    const auto record = TRY(value_at<RecordHeader>(records, offset));
    offset += sizeof record;
    if (record.format != kSizedFormat) continue;
    if (record.attribute == kFrameSize || record.attribute == kRegisterCount) {
      const auto [symbol, value] = TRY(value_at<FunctionValue>(records, offset));
      const auto entry =
          TRY(value_at<Elf64_Sym>(TRY(elf.contents(symbols)), symbol * sizeof(Elf64_Sym)));
      Usage& function = usage[std::string(TRY(elf.string(symbols.sh_link, entry.st_name)))];
      (record.attribute == kFrameSize ? function.stack_bytes : function.registers) = value;
    }
    offset += record.size;
  }
  return usage;
}

}  // namespace flatir::codegen
