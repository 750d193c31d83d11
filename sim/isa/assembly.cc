#include <flatir/sim/isa/assembly.h>
#include <flatir/sim/isa/dataflow.h>
#include <flatir/sim/isa/flow.h>
#include <flatir/sim/isa/special_registers.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace flatir::sim {
namespace {

constexpr u64 kMaxLocalBytes = u64{512} * 1024;
constexpr u64 kMaxStaticSharedBytes = u64{48} * 1024;
constexpr u64 kMaxParameterBytes = 32764;
constexpr u32 kMaxRows = 1U << 18;

u64 reserve(u64& used, const ptx::Variable& variable) {
  const u64 offset = round_up(used, variable.alignment);
  used = offset + variable.bytes();
  return offset;
}

}  // namespace

u64 function_address(std::string_view name) {
  // FNV-1a, and then a multiplication that carries its last letters into the top bits.
  u64 hash = 0xCBF29CE484222325;
  for (const char letter : name) hash = (hash ^ static_cast<u8>(letter)) * 0x100000001B3;
  return kCodeBase + (hash * 0x9E3779B97F4A7C15 >> (64 - kSlotShift) & ~u64{15});
}

Reg Assembly::variable(u32 rows) {
  kernel.variable_rows += rows;
  return {static_cast<s32>(kernel.variable_rows - rows), rows};
}

Reg Assembly::preset(u32 rows, std::function<u32(const Warp&, u32)> low, bool per_cluster,
                     u32 high) {
  const auto next_row = [&] { return -static_cast<s32>(kernel.presets.size()) - 1; };
  if (rows == 2) kernel.presets.push_back({next_row(), [high](const Warp&, u32) { return high; }});
  kernel.presets.push_back({next_row(), std::move(low), per_cluster});
  return {kernel.presets.back().row, rows};
}

Reg Assembly::constant(u64 bits, u32 rows) {
  const auto [entry, is_new] = constants_.try_emplace({bits, rows});
  if (is_new) {
    entry->second = preset(
        rows, [bits](const Warp&, u32) { return static_cast<u32>(bits); }, false,
        bit_field(bits, 32, 32));
  }
  return entry->second;
}

std::optional<Reg> Assembly::parameter_word(Reg symbol, u64 offset) {
  const auto base =
      std::ranges::find(constants_, symbol.row, [](const auto& it) { return it.second.row; });
  if (base == constants_.end()) return std::nullopt;
  offset += base->first.first;
  if (offset % 4 != 0 || offset / 4 >= parameter_bytes_ / 4) return std::nullopt;
  return preset(1, [offset](const Warp& warp, u32) {
    u32 word = 0;
    std::memcpy(&word, &warp.cluster->launch.parameters[offset], sizeof word);
    return word;
  });
}

std::optional<Symbol> Assembly::outer_symbol(std::string_view name) {
  if (const auto known = outer_symbols_.find(name); known != outer_symbols_.end()) {
    return known->second;
  }
  if (const auto global = globals_.find(name); global != globals_.end()) {
    return Symbol{ptx::Storage::Global, constant(global->second, 2)};
  }
  if (const auto declared = module.variables.find(name); declared != module.variables.end()) {
    if (declared->second.storage != ptx::Storage::Shared) return std::nullopt;
    return place(declared->second);
  }
  if (module.functions.contains(name))
    return Symbol{ptx::Storage::Global, constant(function_address(name), 2)};
  std::optional<SpecialRegister> special = special_register(name);
  if (!special) return std::nullopt;
  kernel.has_group_scratch |= special->opens_scratch;
  const Reg reg = preset(special->rows, std::move(special->value), special->per_cluster);
  return outer_symbols_[name] = {ptx::Storage::Register, reg};
}

Symbol Assembly::place(const ptx::Variable& variable, bool is_kernel_parameter) {
  if (is_kernel_parameter) {
    const u64 offset = reserve(parameter_bytes_, variable);
    kernel.parameters.push_back({static_cast<u32>(offset), static_cast<u32>(variable.bytes())});
    return {ptx::Storage::Parameter, constant(offset, 2)};
  }
  if (variable.storage != ptx::Storage::Shared) {
    return {.storage = ptx::Storage::Local,
            .reg = constant(reserve(local_bytes_, variable), 2),
            .bytes = variable.bytes()};
  }
  if (const auto known = shared_variables_.find(&variable); known != shared_variables_.end())
    return known->second;
  const bool is_dynamic = variable.elements == 0;
  if (is_dynamic) dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
  const auto offset = is_dynamic ? 0 : static_cast<u32>(reserve(shared_bytes_, variable));
  const Reg symbol = preset(2, [=](const Warp& warp, u32) {
    const u32 start = is_dynamic ? warp.kernel->dynamic_shared_start : kReservedSharedBytes;
    return (warp.block->rank << kRankShift) + start + offset;
  });
  kernel.arrays.push_back({variable.name, symbol, offset, static_cast<u32>(variable.bytes())});
  return shared_variables_[&variable] = {ptx::Storage::Shared, symbol};
}

LabelId Assembly::new_label() {
  labels_.push_back(0);
  return static_cast<LabelId>(labels_.size() - 1);
}

void Assembly::bind(LabelId label) {
  labels_[static_cast<u32>(label)] = static_cast<u32>(kernel.code.size());
}

u32 Assembly::line_of(ptx::Position position) {
  if (position.line == 0) return 0;
  const auto [entry, is_new] = lines_.try_emplace(position, static_cast<u32>(kernel.lines.size()));
  if (is_new) {
    const auto file = module.files.find(position.file);
    kernel.lines.push_back({file != module.files.end() ? file->second : "", position.line});
  }
  return entry->second;
}

Result<Kernel> Assembly::finish() && {
  const auto within = [&](u64 used, u64 limit, std::string_view what) -> Result<> {
    if (used <= limit) return {};
    return error(Code::Simulation, "`{}` has {} {}, and the limit is {}", kernel.name, used, what,
                 limit);
  };
  TRY(within(parameter_bytes_, kMaxParameterBytes, "bytes of parameters"));
  TRY(within(local_bytes_, kMaxLocalBytes, "bytes of local memory"));
  const std::optional<DeviceModel> card =
      features.has(Feature::LargeStaticShared) ? model_for(module.target.name()) : std::nullopt;
  TRY(within(shared_bytes_, card ? card->max_shared_bytes : kMaxStaticSharedBytes,
             "bytes of static shared memory"));
  TRY(within(dynamic_alignment_, kMaxStaticSharedBytes, "bytes of shared alignment"));
  TRY(within(kernel.variable_rows + kernel.presets.size(), kMaxRows, "registers and constants"));
  kernel.parameter_bytes = static_cast<u32>(parameter_bytes_);
  kernel.local_bytes = round_up(static_cast<u32>(local_bytes_), 16);
  kernel.static_shared_bytes = static_cast<u32>(shared_bytes_);
  kernel.dynamic_shared_start =
      round_up(kReservedSharedBytes + kernel.static_shared_bytes, dynamic_alignment_);

  for (Instruction& instruction : kernel.code) {
    for (u32& target : instruction.targets) target = labels_[target];
  }
  analyse_flow(kernel.code);
  analyse_dataflow(kernel);
  // What a kernel writes on its way to a trap is a report to the host, not to other clusters.
  kernel.communicates = std::ranges::any_of(
      kernel.code, [](const Instruction& it) { return it.communicates && !it.doomed; });
  return std::move(kernel);
}

Frame::Frame(Assembly& assembly, const ptx::Function& function)
    : assembly(assembly), function(function), end(assembly.new_label()) {
  for (const ptx::Statement& statement : function.body) {
    if (const auto* label = std::get_if<ptx::Label>(&statement.what)) {
      labels_[{statement.scope, label->name}] = {assembly.new_label(), label};
    }
  }
}

void Frame::declare(u32 scope, const ptx::Variable& variable) {
  if (variable.storage == ptx::Storage::Register) {
    (variable.family != 0 ? families_ : registers_)[{scope, variable.name}] = &variable;
  } else {
    define(scope, variable.name, assembly.place(variable));
  }
}

const ptx::Variable* Frame::declaration(u32 scope, std::string_view name) const {
  const auto single = registers_.find({scope, name});
  if (single != registers_.end()) return single->second;
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto family = families_.find({scope, name.substr(0, digits)});
  u64 index = UINT64_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), index);
  return family != families_.end() && index < family->second->family ? family->second : nullptr;
}

std::optional<Symbol> Frame::symbol(u32 scope, std::string_view name) {
  for (;; scope = function.outer_scopes[scope]) {
    if (const auto known = symbols_.find({scope, name}); known != symbols_.end())
      return known->second;
    if (const ptx::Variable* declared = declaration(scope, name)) {
      const Reg reg = assembly.variable((declared->element_bytes + 3) / 4);
      const bool is_predicate = declared->type == "pred";
      return symbols_[{scope, name}] = {
                 ptx::Storage::Register, reg, is_predicate,
                 static_cast<u8>(is_predicate ? 32 : 8 * declared->element_bytes)};
    }
    if (scope == 0) return assembly.outer_symbol(name);
  }
}

std::optional<Frame::Target> Frame::label(u32 scope, std::string_view name) const {
  for (;; scope = function.outer_scopes[scope]) {
    if (const auto known = labels_.find({scope, name}); known != labels_.end())
      return known->second;
    if (scope == 0) return std::nullopt;
  }
}

}  // namespace flatir::sim
