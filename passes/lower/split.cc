#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

/// Device functions nest no deeper; each level is a frame of the splitter.
constexpr std::size_t kMaxCallDepth = 64;

/// The variables that a body of `host` uses without defining them. Tensors come first, and within
/// each group symbols and parameters come before the others, all in the order of their definition.
std::vector<Var> captured_by(SeqStmt body, const Function& host) {
  std::map<std::uint32_t, Var> used;
  std::unordered_set<std::uint32_t> seen;
  walk(body, [&](Node node) {
    if (const auto var = node.as<Var>(); var && seen.insert(var->id()).second) {
      used.emplace(var->id(), *var);
      walk<Var>(var->type(), [&](Var extent) { used.emplace(extent.id(), extent); });
    } else if (!kShareable.contains(node.kind())) {
      for_each_child(node, [&](Node child, const FieldInfo& field) {
        if (field.defines) seen.insert(child.id());
      });
    }
  });
  std::vector<Var> vars;
  for (const List<Var> signature : {host.symbols(), host.params()}) {
    for (const Var var : signature) {
      if (used.erase(var.id()) != 0) vars.push_back(var);
    }
  }
  for (const auto& [id, var] : used) vars.push_back(var);
  std::ranges::stable_partition(vars, &Var::is_tensor);
  return vars;
}

/// What a kernel takes from its host, as the region names it and as the rewritten host does.
struct Captures {
  std::vector<Var> in_body;
  std::vector<Var> on_host;
};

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
    // The facts must be asked for before the rewriting starts.
    rewriter.facts();
    rewriter.on([&](Rewriter&, RegionStmt region) {
      if (region.op().name() != op::kDeviceEntry) return Outcome::Keep;
      if (Result<> done = replace_by_launch(rewriter, host, region); !done)
        rewriter.out().fail(std::move(done).error());
      return Outcome::Replaced;
    });
    return rewriter.run();
  }

  Result<> replace_by_launch(Rewriter& rewriter, const Function& host, RegionStmt region) {
    const LaunchConfig launch =
        LaunchConfig::of(region).map([&](Expr value) { return rewriter(value); });
    Captures captures{captured_by(region.body(), host), {}};
    for (const Var var : captures.in_body) captures.on_host.push_back(rewriter(var).to<Var>());
    const std::string kernel =
        TRY(add_kernel(host.name(), region, launch, captures, rewriter.facts()));
    Builder& out = rewriter.out();
    Operands args{out.global_var(kernel)};
    args.insert(args.end(), captures.on_host.begin(), captures.on_host.end());
    out.evaluate(out.call(op::kLaunch, args, launch.fields()));
    return {};
  }

  Result<std::string> add_kernel(std::string_view host, RegionStmt region,
                                 const LaunchConfig& launch, const Captures& captures,
                                 Facts& facts) {
    TRY(check_shared_bytes(region, launch, facts));
    const std::span<const Var> captured = captures.on_host;
    const std::string name = fresh_name(host, "kernel");
    Builder out(name, *context_.operators);
    out.make_private();
    out.set_file(region.nodes().file);
    out.locate_at(region);
    out.set_attr(attr::kKernel, true);
    record_launch(out, launch, facts);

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
    for (std::size_t i = 0; i < captured.size(); ++i)
      out.import_as(captures.in_body[i], out.import(captured[i]));
    out.emit(out.import(region.body()));
    added_.push_back(TRY(with_device_callees(TRY(out.finish()))));
    return name;
  }

  /// A size that is known only at run time is checked at the launch.
  Result<> check_shared_bytes(RegionStmt region, const LaunchConfig& launch, Facts& facts) const {
    const std::optional<Operand> asked = launch.dynamic_smem_bytes;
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
