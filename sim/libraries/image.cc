// The toolkit's headers describe only the wrapper of a fatbin. The rest is as nvcc 13 writes it.

#include <flatir/sim/chips.h>
#include <flatir/sim/libraries/image.h>
#include <flatir/sim/libraries/line_table.h>
#include <flatir/support/elf.h>
#include <flatir/support/strings.h>

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <set>

namespace flatir::sim::exec {
namespace {

constexpr std::string_view kFatbinMagic = "\x50\xED\x55\xBA";
constexpr std::string_view kWrapperMagic = "\xB1\x43\x62\x46";
constexpr u64 kMaxPlainBytes = u64{1} << 30;

/// As fatbinary_section.h has it. That header comes with nvcc, which building flatir does not need.
struct FatbinWrapper {
  u32 magic;
  u32 version;
  const void* data;
};

struct FatbinHeader {
  u32 magic;
  u16 version;
  u16 header_bytes;
  u64 entry_bytes;
};

struct EntryHeader {
  static constexpr u16 kPtx = 1;
  static constexpr u16 kCubin = 2;
  static constexpr u64 kLz4 = 0x2000;
  static constexpr u64 kZstd = 0x8000;
  static constexpr u64 kSpecific = 0x100000;
  static constexpr u64 kFamily = 0x200000;

  u16 kind;
  u16 version;
  u32 header_bytes;
  u64 padded_bytes;
  u32 compressed_bytes;
  std::array<u32, 2> unused;
  u32 capability;
  u64 name;
  u64 flags;
  u64 reserved;
  u64 plain_bytes;

  [[nodiscard]] ptx::Target target() const {
    using enum ptx::Target::Suffix;
    return {static_cast<int>(capability & 0xFFFF), (flags & kSpecific) != 0 ? Specific
                                                   : (flags & kFamily) != 0 ? Family
                                                                            : None};
  }
};

struct FatbinEntry {
  EntryHeader header;
  std::string_view payload;
};

Result<std::vector<FatbinEntry>> entries_of(std::string_view fatbin) {
  const auto header = TRY(value_at<FatbinHeader>(fatbin, 0));
  std::vector<FatbinEntry> entries;
  for (std::string_view rest = TRY(slice_of(fatbin, header.header_bytes, header.entry_bytes));
       !rest.empty();) {
    const auto entry = TRY(value_at<EntryHeader>(rest, 0));
    const u64 start = std::max<u64>(entry.header_bytes, sizeof entry);
    const std::string_view payload = TRY(slice_of(rest, start, entry.padded_bytes));
    if (entry.kind == EntryHeader::kPtx || entry.kind == EntryHeader::kCubin)
      entries.push_back({entry, payload});
    rest.remove_prefix(start + payload.size());
  }
  return entries;
}

Result<std::string> decompress(const FatbinEntry& entry) {
  const auto& [header, payload] = entry;
  if ((header.flags & (EntryHeader::kZstd | EntryHeader::kLz4)) == 0) return std::string(payload);
  const std::string_view packed = TRY(slice_of(payload, 0, header.compressed_bytes));
  if (header.plain_bytes > kMaxPlainBytes)
    return error(Code::Limit, "an entry of the fatbin is larger than the limit of 1 GiB");
  // Memory that is not filled costs nothing, so a wrong size does no harm.
  const auto plain = std::make_unique_for_overwrite<char[]>(header.plain_bytes);
  const u64 made =
      (header.flags & EntryHeader::kZstd) != 0
          ? ZSTD_decompress(plain.get(), header.plain_bytes, packed.data(), packed.size())
          : LZ4_decompress_safe(packed.data(), plain.get(), static_cast<int>(packed.size()),
                                static_cast<int>(header.plain_bytes));
  if (made > header.plain_bytes)
    return error(Code::DamagedFile, "an entry of the fatbin cannot be decompressed");
  return std::string(plain.get(), made);
}

/// ptxas keeps the PTX for profilers, with a zero byte at the end of each line and without `.loc`.
Result<std::optional<std::string>> ptx_in_cubin(std::string_view cubin) {
  const Elf elf = TRY(Elf::open(cubin));
  const std::vector<Elf64_Shdr> texts = TRY(elf.sections_starting(".nv_debug_ptx_txt"));
  if (texts.empty()) return std::optional<std::string>();
  if (texts.size() > 1) {
    return error(Code::Simulation, "the image was linked from {} modules", texts.size())
        .help("compile the device code as one file, without -rdc");
  }
  const SourceMap map = TRY(SourceMap::of(elf));
  std::string text;
  u32 number = 0;
  // The tables also name lines where a `.loc` cannot stand: a function's head, and the middle of
  // a statement.
  bool after_statement = false;
  for (const std::string_view line : split(TRY(elf.contents(texts[0])), '\0')) {
    ++number;
    const std::string_view code = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (after_statement && code.ends_with(';') && !code.starts_with('.'))
      text += map.directive_before(number);
    if (!code.empty()) after_statement = std::string_view(";:{}").find(code.back()) != code.npos;
    text.append(line) += '\n';
  }
  return std::optional(text + map.file_directives());
}

Diagnostic no_ptx() {
  return error(Code::Simulation,
               "the image holds machine code but no PTX, which the simulator needs")
      .help(
          "compile with -lineinfo, which keeps the PTX, or give nvcc -arch=sm_90a or the like, "
          "without -rdc");
}

Result<ChosenPtx> ptx_in_fatbin(std::string_view fatbin, int capability) {
  std::vector<FatbinEntry> entries = TRY(entries_of(fatbin));
  std::set<std::string> targets;
  for (const FatbinEntry& entry : entries) targets.insert(entry.header.target().name());
  std::erase_if(entries, [&](const FatbinEntry& it) {
    const ptx::Target target = it.header.target();
    return !runs_on(target, capability) ||
           (it.header.kind == EntryHeader::kCubin && target.capability / 10 != capability / 10);
  });
  if (entries.empty()) {
    return error(Code::Architecture, "the image has code for {}, and the simulated card is sm_{}",
                 targets.empty() ? "no target" : comma_list(targets), capability)
        .help("choose another card with --arch");
  }
  const auto rank = [](const FatbinEntry& it) {
    return std::pair(it.header.target().capability, it.header.target().suffix);
  };
  std::ranges::sort(entries, std::greater(), [&](const FatbinEntry& it) {
    return std::pair(rank(it), it.header.kind == EntryHeader::kPtx);
  });
  for (const FatbinEntry& entry : entries) {
    const std::string plain = TRY(decompress(entry));
    std::optional<std::string> text = entry.header.kind == EntryHeader::kPtx
                                          ? plain.substr(0, plain.find('\0'))
                                          : TRY(ptx_in_cubin(plain));
    if (!text) continue;
    return ChosenPtx{*std::move(text),
                     rank(entry) != rank(entries[0]) ? rank(entries[0]).first : 0};
  }
  return no_ptx();
}

}  // namespace

std::string_view image_at(const void* start) {
  const auto* const bytes = static_cast<const char*>(start);
  const std::string_view magic(bytes, ::strnlen(bytes, 4));
  if (magic == kWrapperMagic) return image_at(static_cast<const FatbinWrapper*>(start)->data);
  if (magic == kFatbinMagic) {
    FatbinHeader header;
    std::memcpy(&header, start, sizeof header);
    return {bytes, header.header_bytes + header.entry_bytes};
  }
  if (magic != ELFMAG) return bytes;
  // A cubin ends with its two tables of headers.
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  return {bytes, std::max(header.e_shoff + u64{header.e_shnum} * header.e_shentsize,
                          header.e_phoff + u64{header.e_phnum} * header.e_phentsize)};
}

Result<ChosenPtx> ptx_in(std::string_view image, int capability) {
  if (image.starts_with(kFatbinMagic)) return ptx_in_fatbin(image, capability);
  if (!image.starts_with(ELFMAG)) return ChosenPtx{std::string(image)};
  std::optional<std::string> text = TRY(ptx_in_cubin(image));
  if (!text) return no_ptx();
  return ChosenPtx{*std::move(text)};
}

}  // namespace flatir::sim::exec
