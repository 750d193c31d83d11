#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/requirements.h>
#include <flatir/sim/isa/system_call.h>
#include <flatir/support/match.h>

#include <algorithm>

namespace flatir::sim {
namespace {

// Calls are inlined, and these limits bound the result.
constexpr std::size_t kMaxStatements = std::size_t{1} << 21;
constexpr std::size_t kMaxCallDepth = 64;

/// The families of one file, and what they do with their operands unless they say otherwise.
struct Chapter {
  std::span<const Family> (*families)();
  Flow flow = Flow::Uses;
};

constexpr Chapter kChapters[] = {
    {control_families},
    {arithmetic_families, Flow::Elementwise},
    {bitwise_families, Flow::Elementwise},
    {memory_families},
    {comparison_families, Flow::Elementwise},
    {conversion_families, Flow::Elementwise},
    {collective_families},
    {fence_families},
    {barrier_families},
    {mbarrier_families},
    {copy_families},
    {tensormap_families},
    {launch_control_families},
    {mma_families, Flow::Product},
    {matrix_transfer_families},
    {wgmma_families},
    {tcgen05_families},
    {annotation_families},
};

void decode_by_family(Decoder& decoder) {
  for (const auto& [families, flow] : kChapters) {
    for (const Family& family : families()) {
      if (!is_among(decoder.mnemonic(), family.mnemonics)) continue;
      check_requirements(decoder);
      decoder.flow = flow;
      return family.decode(decoder);
    }
  }
  const bool is_for_textures =
      is_among(decoder.mnemonic(), "tex tld4 txq istypep suld sust sured suq");
  decoder.reject(is_for_textures ? "textures and surfaces are not simulated"
                                 : "the instruction is not modelled");
}

std::optional<Dim3> extents(const ptx::Function& entry, std::string_view directive) {
  const auto found = entry.directives.find(directive);
  if (found == entry.directives.end()) return std::nullopt;
  std::vector<u32> numbers = found->second;
  numbers.resize(3, 1);
  return Dim3{numbers[0], numbers[1], numbers[2]};
}

class Inliner {
 public:
  Result<> expand(Frame& frame, std::optional<u32> call_line) {
    for (const ptx::Statement& statement : frame.function.body) {
      if (++statements_ > kMaxStatements) {
        return error(Code::Simulation, "with its calls inlined, the kernel has over {} statements",
                     kMaxStatements);
      }
      TRY(match(
          statement.what,
          [&](const ptx::Variable& variable) -> Result<> {
            if (variable.storage == ptx::Storage::Global) {
              return error(Code::Simulation, "`{}` is global but declared in a function",
                           variable.name);
            }
            frame.declare(statement.scope, variable);
            return {};
          },
          [&](const ptx::Label& label) -> Result<> {
            if (const auto target = frame.label(statement.scope, label.name)) {
              frame.assembly.bind(target->id);
            }
            return {};
          },
          [&](const ptx::Operation& operation) {
            const u32 line = call_line ? *call_line : frame.assembly.line_of(operation.source);
            return decode(frame, statement.scope, operation, line);
          }));
    }
    frame.assembly.bind(frame.end);
    return {};
  }

  Result<> decode(Frame& frame, u32 scope, const ptx::Operation& operation, u32 line) {
    Decoder decoder(frame, scope, operation, line);
    if (decoder.mnemonic() == "call") return call(frame, scope, operation, line);
    if (const std::optional<Reg> position = std::exchange(frame.next_nibble, std::nullopt)) {
      decode_nibble_access(decoder, *position);
    } else {
      decode_by_family(decoder);
    }
    return decoder.finish();
  }

 private:
  Result<> call(Frame& caller, u32 scope, const ptx::Operation& operation, u32 line) {
    std::string_view name;
    std::vector<ptx::Term> actuals;
    for (const ptx::Operand& operand : operation.operands) {
      if (operand.form == ptx::Operand::Form::List) {
        actuals.insert(actuals.end(), operand.terms.begin(), operand.terms.end());
      } else if (name.empty() && !operand.terms.empty()) {
        name = operand.terms[0].name;
      }
    }
    const ptx::Operation bare{"call", operation.guard, {}, operation.ptx_line};
    // Such calls are mostly on paths that report an error, so they fail only if they are reached.
    const auto refusal = [&](std::string_view why) {
      Decoder decoder(caller, scope, bare, line);
      decoder.emit([name, why](Warp& warp) {
        return warp.fail(Kind::Unsupported, "cannot simulate the call of `{}`: {}", name, why);
      });
      return decoder.finish();
    };
    for (const SystemCall& known : system_calls()) {
      if (known.name != name) continue;
      if (known.variables != actuals.size()) return refusal("the number of arguments is wrong");
      std::vector<Address> variables;
      for (const ptx::Term& term : actuals) {
        const std::optional<Symbol> actual = caller.symbol(scope, term.name);
        if (!actual || actual->storage != ptx::Storage::Local)
          return refusal("only arguments in .param variables are modelled");
        variables.push_back({actual->reg, 0, Window::Local});
      }
      Decoder decoder(caller, scope, bare, line);
      known.decode(decoder, variables);
      return decoder.finish();
    }
    const auto found = caller.assembly.module.functions.find(name);
    if (found == caller.assembly.module.functions.end() || !found->second.is_defined ||
        found->second.is_entry) {
      return refusal("only direct calls of functions defined in the module are modelled");
    }
    const ptx::Function& callee = found->second;
    if (operation.guard) return refusal("a predicated call is not modelled");
    if (std::ranges::count(active_, &callee) != 0 || active_.size() == kMaxCallDepth) {
      return refusal("recursion is not modelled");
    }

    Frame frame(caller.assembly, callee);
    std::vector<ptx::Variable> formals = callee.results;
    formals.insert(formals.end(), callee.parameters.begin(), callee.parameters.end());
    if (formals.size() != actuals.size()) return refusal("the number of arguments is wrong");
    for (std::size_t at = 0; at < formals.size(); ++at) {
      const std::optional<Symbol> actual = caller.symbol(scope, actuals[at].name);
      if (!actual || actual->storage != ptx::Storage::Local ||
          formals[at].storage != ptx::Storage::Parameter) {
        return refusal("only arguments in .param variables are modelled");
      }
      frame.define(0, formals[at].name, *actual);
    }
    active_.push_back(&callee);
    TRY(expand(frame, line != 0 ? std::optional(line) : std::nullopt));
    active_.pop_back();
    return {};
  }

  std::vector<const ptx::Function*> active_;
  std::size_t statements_ = 0;
};

}  // namespace

Result<Kernel> assemble(const ptx::Module& module, const GlobalAddresses& globals,
                        const ptx::Function& entry) {
  Assembly assembly(module, globals);
  Kernel& kernel = assembly.kernel;
  kernel.name = entry.name;
  kernel.required_block = extents(entry, ".reqntid");
  kernel.largest_block = extents(entry, ".maxntid");
  kernel.required_cluster = extents(entry, ".reqnctapercluster");
  kernel.needs_cluster = entry.directives.contains(".explicitcluster");
  kernel.blocks_are_clusters = entry.directives.contains(".blocksareclusters");
  if (kernel.blocks_are_clusters && !(kernel.required_block && kernel.required_cluster))
    return error(Code::Simulation,
                 "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`");
  if (const auto limit = extents(entry, ".maxnreg")) kernel.max_registers = limit->x;
  if (const auto blocks = extents(entry, ".minnctapersm"))
    kernel.min_blocks = std::max(blocks->x, 1U);
  for (const auto& [directive, numbers] : entry.directives) {
    if (!is_among(directive,
                  ".reqntid .maxntid .reqnctapercluster .explicitcluster .maxnreg "
                  ".minnctapersm .maxclusterrank .blocksareclusters")) {
      return error(Code::Simulation, "the directive `{}` is not modelled", directive);
    }
    if (is_among(directive, ".reqnctapercluster .explicitcluster .maxclusterrank") &&
        !assembly.features.has(Feature::Clusters)) {
      return error(Code::Simulation, "the directive `{}` needs .target {}", directive,
                   targets_with(Feature::Clusters));
    }
  }

  Frame frame(assembly, entry);
  for (const ptx::Variable& parameter : entry.parameters) {
    frame.define(0, parameter.name, assembly.place(parameter, true));
  }
  Inliner inliner;
  TRY(inliner.expand(frame, std::nullopt));
  TRY(inliner.decode(frame, 0, {"exit"}, 0));
  return std::move(assembly).finish();
}

}  // namespace flatir::sim
