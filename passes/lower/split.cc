#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace flatir::passes {

using namespace ir;

namespace {

/// Device functions nest no deeper; each level is a frame of the splitter.
constexpr std::size_t kMaxCallDepth = 64;

/// The variables that a body uses without defining them: tensors first, in the order of definition.
std::vector<Var> captured_by(SeqStmt body) {
  std::map<std::uint32_t, Var> used;
  std::set<std::uint32_t> defined;
  walk(body, [&](Node node) {
    for_each_child(node, [&](Node child, const FieldInfo& field) {
      if (field.defines) defined.insert(child.id());
    });
    const auto var = node.as<Var>();
    if (!var || defined.contains(var->id()) || !used.emplace(var->id(), *var).second) return;
    walk<Var>(var->type(), [&](Var extent) { used.emplace(extent.id(), extent); });
  });
  std::vector<Var> vars;
  for (const bool tensors : {true, false}) {
    for (const auto& [id, var] : used) {
      if (var.is_tensor() == tensors) vars.push_back(var);
    }
  }
  return vars;
}

class Splitter {
 public:
  Splitter(const Module& module, const Context& context) : module_(module), context_(context) {}

  Result<Module> run() {
    std::vector<Function> functions = TRY(module_.functions());
    for (Function& function : functions) {
      if (uses_operator(function, op::kDeviceEntry)) function = TRY(split(function));
    }
    functions.insert(functions.end(), added_.begin(), added_.end());
    return module_.with_functions(std::move(functions));
  }

 private:
  Result<Function> split(const Function& host) {
    Rewriter rewriter(host, context_);
    Facts& facts = rewriter.facts();
    rewriter.on([&](Builder& out, RegionStmt region) {
      if (region.op().name() != op::kDeviceEntry) return Outcome::Keep;
      const std::vector<Var> captured = captured_by(region.body());
      Result<std::string> kernel = add_kernel(host.name(), region, captured, facts);
      if (!kernel) {
        out.fail(std::move(kernel).error());
        return Outcome::Replaced;
      }
      Operands args{out.global_var(*kernel)};
      args.insert(args.end(), captured.begin(), captured.end());
      out.evaluate(out.call(op::kLaunch, args, LaunchConfig::of(region).fields()));
      return Outcome::Replaced;
    });
    return rewriter.run();
  }

  Result<std::string> add_kernel(std::string_view host, RegionStmt region,
                                 std::span<const Var> captured, Facts& facts) {
    TRY(check_shared_bytes(region, facts));
    const std::string name = fresh_name(host, "kernel");
    Builder out(name, *context_.operators);
    out.make_private();
    out.set_file(region.nodes().file);
    out.locate_at(region);
    out.set_attr(attr::kKernel, true);
    record_launch(out, LaunchConfig::of(region), facts);

    bool apart = true;
    for (const Var var : captured) {
      if (var.is_tensor() ? var.tensor_type().scope() == MemoryScope::Tmem ||
                                is_shared(var.tensor_type().scope())
                          : !var.dtype() && !var.type().is_opaque(opaque::kTensorMap)) {
        return error(Code::Unsupported, "a kernel cannot use `{}` from the host: it is {}",
                     var.name(), describe(var.type()))
            .at(var.location())
            .help("define it after T.device_entry");
      }
      if (!var.is_tensor()) {
        // A tensor map may alias any of the tensor arguments.
        apart = apart && var.dtype();
        out.param(out.import(var));
        continue;
      }
      // A view may be less aligned than its type says.
      const TensorType type = out.import(var.tensor_type());
      out.locate_at(var);
      out.import_as(var,
                    out.param(out.var(var.name(), out.aligned(type, facts.origin(var).alignment))));
      for (const Var other : captured)
        apart = apart && (other.is(var) || !other.is_tensor() || !facts.may_alias(var, other));
    }
    out.locate_at(region);
    if (apart) out.set_attr(attr::kNoAlias, true);

    // What the host has asserted still holds.
    for (const Expr condition : facts.conditions()) {
      const bool visible = !any_of<Var>(condition, [&](Var var) {
        return std::ranges::none_of(captured, [&](Var known) { return known.is(var); });
      });
      if (visible) out.evaluate(out.call(op::kAssume, {out.import(condition)}));
    }
    out.emit(out.import(region.body()));
    added_.push_back(TRY(with_device_callees(TRY(out.finish()))));
    return name;
  }

  /// A size that is known only at run time is checked at the launch.
  Result<> check_shared_bytes(RegionStmt region, Facts& facts) const {
    const std::optional<Operand> asked = LaunchConfig::of(region).dynamic_smem_bytes;
    const auto bytes =
        asked && asked->expr() != nullptr ? facts.constant(*asked->expr()) : std::nullopt;
    if (!bytes || *bytes <= max_shared_bytes(context_.arch)) return {};
    return error(Code::Resources,
                 "the number of bytes of shared memory is {}, but the limit on {} is {}", *bytes,
                 to_string(context_.arch), max_shared_bytes(context_.arch))
        .at(region.location());
  }

  static void record_launch(Builder& out, const LaunchConfig& launch, Facts& facts) {
    const auto record = [&](std::string_view key, const Operands& extents) {
      Operands values;
      for (const Operand& extent : extents) {
        const auto value = extent.expr() != nullptr ? facts.constant(*extent.expr()) : 1;
        if (!value) return;
        values.emplace_back(*value);
      }
      if (!values.empty()) out.set_attr(key, out.tuple(values));
    };
    record(attr::kGrid, launch.grid);
    record(attr::kBlock, launch.block);
    record(attr::kCluster, launch.cluster);
    for (const auto& [key, value] : launch.kernel_attrs)
      out.set_attr(key, out.import(*value.expr()));
  }

  /// Points each call at a device copy of its callee, since the host may call the original too.
  Result<Function> with_device_callees(const Function& caller) {
    const std::set<std::string> callees = callees_of(caller.body());
    if (callees.empty()) return caller;
    for (const std::string& callee : callees) TRY(add_device_copy(callee));
    return rewrite(caller, context_, [&](Builder& out, GlobalVar callee) -> Expr {
      return out.global_var(device_copies_.at(std::string(callee.name())));
    });
  }

  Result<> add_device_copy(const std::string& name) {
    if (device_copies_.contains(name)) return {};
    const Function original = TRY(module_[name]);
    if (std::ranges::count(in_progress_, name) != 0 || in_progress_.size() == kMaxCallDepth) {
      return error(Code::Unsupported,
                   "`{}` is recursive or more than {} calls deep, which device code cannot be",
                   name, kMaxCallDepth)
          .at(original.location());
    }
    in_progress_.push_back(name);
    Rewriter rewriter(original, context_);
    rewriter.start();
    rewriter.out().make_private();
    rewriter.out().set_attr(attr::kDeviceFunction, true);
    rewriter.emit(original.body());
    const Function copy = TRY(with_device_callees(TRY(rewriter.finish())));
    in_progress_.pop_back();
    added_.emplace_back(device_copies_[name] = fresh_name(name, "device"), copy.tree());
    return {};
  }

  /// A C identifier that no function has, since a kernel's name is also its symbol.
  std::string fresh_name(std::string_view base, std::string_view suffix) {
    std::string stem;
    for (const unsigned char letter : base) {
      if (letter < 0x80 && std::isalnum(letter) != 0) {
        stem += static_cast<char>(letter);
      } else if (!stem.empty() && !stem.ends_with('_')) {
        stem += '_';
      }
    }
    if (stem.empty() || std::isdigit(stem[0]) != 0) stem.insert(0, "f");
    stem += stem.ends_with('_') ? suffix : "_" + std::string(suffix);
    std::string name;
    do {
      const int number = ++numbers_[stem];
      name = number == 1 ? stem : fmt::format("{}_{}", stem, number);
    } while (module_.contains(name) || !names_.insert(name).second);
    return name;
  }

  const Module& module_;
  const Context& context_;
  std::vector<Function> added_;
  std::set<std::string> names_;
  /// The last number tried for each stem, so that many kernels of one function cost linear time.
  std::map<std::string, int> numbers_;
  std::map<std::string, std::string> device_copies_;
  std::vector<std::string> in_progress_;
};

}  // namespace

Result<Module> split_host_device(const Module& module, const Context& context) {
  return Splitter(module, context).run();
}

}  // namespace flatir::passes
