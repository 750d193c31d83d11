#include <flatir/sim/libraries/line_table.h>

#include <algorithm>
#include <filesystem>

namespace flatir::sim::exec {
namespace {

/// Reads on past the end as if zeros followed, which ends every list of a line table.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  std::string_view take(u64 count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <class T>
  T fixed() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view string() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }
  u64 leb128(bool is_signed = false) {
    u64 value = 0;
    for (u32 shift = 0; shift < 63; shift += 7) {
      const u8 byte = fixed<u8>();
      value |= u64{byte & 0x7FU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 ? value | ~u64{0} << (shift + 7) : value;
    }
    return value;
  }

 private:
  std::string_view rest_;
};

struct LineRow {
  u64 address = 0;
  u32 file = 1;
  u32 line = 1;
};

/// A table of DWARF 2, as ptxas writes it. An inlined row has the line of its outermost caller.
struct LineTable {
  std::vector<std::string> files;
  /// One for each function, in order of address.
  std::vector<std::vector<LineRow>> sequences;

  explicit LineTable(std::string_view section) {
    Cursor whole(section);
    Cursor unit(whole.take(whole.fixed<u32>()));
    unit.fixed<u16>();
    read_header(Cursor(unit.take(unit.fixed<u32>())));
    while (!unit.at_end()) sequences.push_back(read_sequence(unit));
  }

 private:
  enum Opcode : u8 { kExtended, kCopy, kAdvancePc, kAdvanceLine, kSetFile, kConstAddPc = 8 };
  enum Extended : u8 { kEndSequence = 1, kInlinedCall = 0x90 };

  void read_header(Cursor in) {
    instruction_bytes_ = in.fixed<u8>();
    in.fixed<u8>();
    line_base_ = in.fixed<s8>();
    line_range_ = std::max<u8>(in.fixed<u8>(), 1);
    operand_counts_ = in.take(std::max<u8>(in.fixed<u8>(), 1) - 1);
    std::vector<std::filesystem::path> folders{""};
    for (std::string_view name; !(name = in.string()).empty();) folders.emplace_back(name);
    for (std::string_view name; !(name = in.string()).empty(); in.leb128(), in.leb128()) {
      const u64 folder = in.leb128();
      files.push_back(folders[folder < folders.size() ? folder : 0] / name);
    }
  }

  std::vector<LineRow> read_sequence(Cursor& in) const {
    const u64 first_special = operand_counts_.size() + 1;
    std::vector<LineRow> rows;
    LineRow row;
    // The row of the call that is being inlined, counted from 1.
    u64 caller = 0;
    const auto emit = [&] {
      rows.push_back(caller - 1 < rows.size() ? rows[caller - 1] : row);
      rows.back().address = row.address;
    };
    while (!in.at_end()) {
      const u8 opcode = in.fixed<u8>();
      if (opcode >= first_special) {
        row.address += (opcode - first_special) / line_range_ * instruction_bytes_;
        row.line += line_base_ + (opcode - first_special) % line_range_;
        emit();
        continue;
      }
      switch (opcode) {
        case kCopy: emit(); break;
        case kAdvancePc: row.address += in.leb128() * instruction_bytes_; break;
        case kAdvanceLine: row.line += in.leb128(true); break;
        case kSetFile: row.file = in.leb128(); break;
        case kConstAddPc:
          row.address += (255 - first_special) / line_range_ * instruction_bytes_;
          break;
        case kExtended: {
          Cursor extended(in.take(in.leb128()));
          const u8 kind = extended.fixed<u8>();
          if (kind == kEndSequence) return rows;
          if (kind == kInlinedCall) caller = extended.leb128();
          break;
        }
        default:
          for (u8 left = operand_counts_[opcode - 1]; left != 0; --left) in.leb128();
      }
    }
    return rows;
  }

  u8 instruction_bytes_ = 1;
  s8 line_base_ = 0;
  u8 line_range_ = 1;
  std::string_view operand_counts_;
};

Result<LineTable> table_in(const Elf& cubin, std::string_view name) {
  const std::optional<Elf64_Shdr> section = TRY(cubin.section_named(name));
  return LineTable(section ? TRY(cubin.contents(*section)) : "");
}

}  // namespace

Result<SourceMap> SourceMap::of(const Elf& cubin) {
  const LineTable source = TRY(table_in(cubin, ".debug_line"));
  const LineTable ptx = TRY(table_in(cubin, ".nv_debug_line_sass"));
  SourceMap map;
  if (source.sequences.size() != ptx.sequences.size()) return map;
  map.files_ = source.files;
  for (std::size_t function = 0; function < ptx.sequences.size(); ++function) {
    const std::vector<LineRow>& rows = source.sequences[function];
    auto after = rows.begin();
    for (const LineRow& instruction : ptx.sequences[function]) {
      while (after != rows.end() && after->address <= instruction.address) ++after;
      if (after != rows.begin())
        map.file_and_line_.try_emplace(instruction.line, after[-1].file, after[-1].line);
    }
  }
  return map;
}

std::string SourceMap::directive_before(u32 ptx_line) const {
  const auto found = file_and_line_.find(ptx_line);
  if (found == file_and_line_.end()) return "";
  return fmt::format(".loc {} {} 0 ", found->second.first, found->second.second);
}

std::string SourceMap::file_directives() const {
  std::string text;
  for (std::size_t at = 0; at < files_.size(); ++at)
    text += fmt::format(".file {} \"{}\"\n", at + 1, files_[at]);
  return text;
}

}  // namespace flatir::sim::exec
