#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/inliner.h>
#include <flatir/sim/isa/system_call.h>
#include <flatir/support/match.h>

#include <algorithm>

namespace flatir::sim {
namespace {

// These limits bound the result.
constexpr std::size_t kMaxStatements = std::size_t{1} << 21;
constexpr std::size_t kMaxCallDepth = 64;

bool is_call(const ptx::Operation& operation) {
  return operation.opcode.substr(0, operation.opcode.find('.')) == "call";
}

/// The device functions that are named anywhere but in a call.
std::set<std::string_view> functions_with_address_taken(const ptx::Module& module) {
  std::set<std::string_view> names;
  const auto add = [&](const std::vector<ptx::Term>& terms) {
    for (const ptx::Term& term : terms) {
      const auto found = module.functions.find(term.name);
      if (found != module.functions.end() && !found->second.is_entry) names.insert(term.name);
    }
  };
  for (const auto& [name, variable] : module.variables) add(variable.initializer);
  for (const auto& [name, function] : module.functions) {
    for (const ptx::Statement& statement : function.body) {
      const auto* operation = std::get_if<ptx::Operation>(&statement.what);
      if (operation == nullptr || is_call(*operation)) continue;
      for (const ptx::Operand& operand : operation->operands) add(operand.terms);
    }
  }
  return names;
}

/// Sends each lane to the target of the function that its pointer names.
struct Dispatch {
  Reg pointer;
  std::vector<u64> addresses;

  Step operator()(Warp& warp) const {
    for (const u32 lane : Each(warp.active)) {
      const u64 address = warp.get<u64>(pointer, lane);
      const auto found = std::ranges::find(addresses, address);
      if (found == addresses.end()) {
        return warp.fail(Kind::Misuse, warp.site(lane),
                         fmt::format("a call of {:#x}, where the module has no function with these "
                                     "parameters",
                                     address));
      }
      warp.branch(lane_bit(lane), warp.instruction().targets[found - addresses.begin()]);
    }
    return Step::Split;
  }
};

}  // namespace

/// A `call` statement, apart from its guard and its target.
struct Inliner::Call {
  Frame& caller;
  u32 scope = 0;
  u32 ptx_line = 0;
  u32 line = 0;
  /// The `.param` variables that it names.
  std::vector<Symbol> results;
  std::vector<Symbol> arguments;

  [[nodiscard]] bool fits(const ptx::Function& callee) const {
    const auto agree = [](const Symbol& actual, const ptx::Variable& formal) {
      return formal.storage == ptx::Storage::Parameter && formal.bytes() == actual.bytes;
    };
    return std::ranges::equal(results, callee.results, agree) &&
           std::ranges::equal(arguments, callee.parameters, agree);
  }

  /// Decodes one of the statements that the call turns into.
  template <class Decode>
  Result<> emit(Decode decode, std::vector<ptx::Operand> operands = {},
                std::optional<ptx::Term> guard = std::nullopt) const {
    const ptx::Operation part{"call", guard, std::move(operands), ptx_line};
    Decoder decoder(caller, scope, part, line);
    decode(decoder);
    return decoder.finish();
  }

  Result<> jump(LabelId label, std::optional<ptx::Term> guard = std::nullopt) const {
    return emit([label](Decoder& d) { emit_jump(d, label); }, {}, guard);
  }

  /// Such calls are mostly on paths that report an error, so they fail only if they are reached.
  Result<> refuse(std::string_view name, std::string_view why) const {
    return emit([&](Decoder& d) {
      d.emit([message = fmt::format("cannot simulate the call of `{}`: {}", name, why)](
                 Warp& warp) { return warp.fail(Kind::Unsupported, warp.site(), message); });
    });
  }

  Result<> to_system(std::string_view name) const {
    std::vector<Address> variables;
    for (const auto* list : {&results, &arguments}) {
      for (const Symbol& variable : *list) variables.push_back({variable.reg, 0, Window::Local});
    }
    for (const SystemCall& known : system_calls()) {
      if (known.name == name && known.variables == variables.size())
        return emit([&](Decoder& d) { known.decode(d, variables); });
    }
    return refuse(name, "the module does not define it, and it is not modelled");
  }
};

Result<> Inliner::count_statement() {
  if (++statements_ <= kMaxStatements) return {};
  return error(Code::Simulation, "with its calls inlined, the kernel has over {} statements",
               kMaxStatements);
}

Result<> Inliner::expand(Frame& frame, std::optional<u32> call_line) {
  for (const ptx::Statement& statement : frame.function.body) {
    TRY(count_statement());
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

Result<> Inliner::decode(Frame& frame, u32 scope, const ptx::Operation& operation, u32 line) {
  if (is_call(operation)) return call(frame, scope, operation, line);
  Decoder decoder(frame, scope, operation, line);
  if (const std::optional<Reg> position = std::exchange(frame.next_nibble, std::nullopt)) {
    decode_nibble_access(decoder, *position);
  } else {
    decode_by_family(decoder);
  }
  return decoder.finish();
}

/// `call (results), target, (arguments), prototype`, where all but the target may be left out. The
/// variables must match the prototype, so they can stand for it.
Result<> Inliner::call(Frame& caller, u32 scope, const ptx::Operation& operation, u32 line) {
  Call call{caller, scope, operation.ptx_line, line};
  const ptx::Operand* target = nullptr;
  bool has_only_variables = true;
  for (const ptx::Operand& operand : operation.operands) {
    if (operand.form == ptx::Operand::Form::Plain && target == nullptr) target = &operand;
    if (operand.form != ptx::Operand::Form::List) continue;
    for (const ptx::Term& term : operand.terms) {
      const Symbol symbol = caller.symbol(scope, term.name).value_or(Symbol{});
      has_only_variables &= symbol.storage == ptx::Storage::Local;
      (target == nullptr ? call.results : call.arguments).push_back(symbol);
    }
  }
  if (target == nullptr) return call.emit([](Decoder& d) { d.reject("it names no function"); });

  const LabelId end = caller.assembly.new_label();
  if (std::optional<ptx::Term> skips = operation.guard) {
    skips->negated = !skips->negated;
    TRY(call.jump(end, skips));
  }
  const std::string_view name = target->terms[0].name;
  const std::optional<Symbol> pointer = caller.symbol(scope, name);
  if (!has_only_variables) {
    TRY(call.refuse(name, "only arguments in .param variables are modelled"));
  } else if (pointer && pointer->storage == ptx::Storage::Register) {
    TRY(dispatch(call, *target, end));
  } else {
    TRY(enter(call, name));
  }
  caller.assembly.bind(end);
  return {};
}

Result<> Inliner::enter(const Call& call, std::string_view name) {
  TRY(count_statement());
  Assembly& assembly = call.caller.assembly;
  const auto found = assembly.module.functions.find(name);
  if (found == assembly.module.functions.end() || !found->second.is_defined)
    return call.to_system(name);
  const ptx::Function& callee = found->second;
  if (callee.is_entry) return call.refuse(name, "it is a kernel");
  if (!call.fits(callee)) return call.refuse(name, "the arguments do not match its parameters");
  if (std::ranges::count(active_, &callee) != 0 || active_.size() == kMaxCallDepth)
    return call.refuse(name, "recursion is not modelled");

  Frame frame(assembly, callee);
  for (std::size_t at = 0; at < call.results.size(); ++at)
    frame.define(0, callee.results[at].name, call.results[at]);
  for (std::size_t at = 0; at < call.arguments.size(); ++at)
    frame.define(0, callee.parameters[at].name, call.arguments[at]);
  active_.push_back(&callee);
  Result<> expanded = expand(frame, call.line != 0 ? std::optional(call.line) : std::nullopt);
  active_.pop_back();
  return expanded;
}

Result<> Inliner::dispatch(const Call& call, const ptx::Operand& pointer, LabelId end) {
  Assembly& assembly = call.caller.assembly;
  if (!address_taken_) address_taken_ = functions_with_address_taken(assembly.module);
  std::vector<std::pair<std::string_view, LabelId>> callees;
  for (const std::string_view name : *address_taken_) {
    if (call.fits(assembly.module.functions.at(name)))
      callees.emplace_back(name, assembly.new_label());
  }

  const auto choose = [&](Decoder& d) {
    Dispatch choice{d.source("u64")};
    for (const auto& [name, label] : callees) choice.addresses.push_back(function_address(name));
    Instruction& jump = d.emit(std::move(choice));
    for (const auto& [name, label] : callees) jump.targets.push_back(static_cast<u32>(label));
    jump.falls_through = false;
  };
  TRY(call.emit(choose, {pointer}));

  for (const auto& [name, label] : callees) {
    assembly.bind(label);
    const std::size_t start = assembly.kernel.code.size();
    // The pointer may never name this function, so what it lacks must not refuse the whole kernel.
    if (const Result<> entered = enter(call, name); !entered) {
      TRY(count_statement());
      assembly.kernel.code.resize(start);
      TRY(call.refuse(name, entered.error().message));
    }
    TRY(call.jump(end));
  }
  return {};
}

}  // namespace flatir::sim
