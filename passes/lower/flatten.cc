#include <flatir/ir/builtins.h>
#include <flatir/passes/lower/addressing.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_flat(TensorType type) { return type.shape().size() == 1 && !type.layout(); }

/// The tensors that are used whole, by a call or a tile operation, and so must keep their shape.
std::unordered_set<std::uint32_t> used_whole(const Function& function) {
  std::unordered_set<std::uint32_t> whole;
  for (std::size_t id = 0; id < function.tree().size(); ++id) {
    const Node user = function.tree()[id];
    if (user.is<TensorLoad>() || user.is<TensorStore>() || as_call(user, op::kTensorData) ||
        as_call(user, op::kAddressOf)) {
      continue;
    }
    for_each_child(user, [&](Node child, const FieldInfo& field) {
      if (!field.defines && child.is<Var>() && child.to<Var>().is_tensor())
        whole.insert(child.id());
    });
  }
  return whole;
}

class Flattener {
 public:
  Flattener(const Function& function, const Context& context)
      : function_(function),
        rewriter_(function, context),
        out_(rewriter_.out()),
        facts_(rewriter_.facts()),
        addressing_(out_, facts_),
        whole_(used_whole(function)) {}

  Result<Function> run() {
    rewriter_.on([&](Rewriter&, Bind bind) { return rewrite_bind(bind); })
        .on([&](Rewriter&, TensorLoad load) { return access(load.source(), load.indices()); })
        .on([&](Rewriter&, TensorStore store) {
          const Expr value = rewriter_(store.value());
          Element(access(store.dest(), store.indices())) = value;
          return Outcome::Replaced;
        })
        .on([&](Rewriter&, Call call) { return rewrite_pointer(call); })
        .on([&](Builder&, Call call) { return check_start(call); });
    rewriter_.start();
    for (const Var param : function_.params()) {
      if (param.is_tensor() && !is_flat(param.tensor_type())) add_flat_view(param);
    }
    rewriter_.emit(function_.body());
    return rewriter_.finish();
  }

 private:
  struct Flat {
    /// The type that indices refer to.
    TensorType logical;
    Var tensor;
  };

  TensorType flat_type(TensorType type) {
    return out_.tensor_type({addressing_.span(type)}, type.dtype(),
                            {.scope = type.scope(), .alignment = type.data_alignment()});
  }

  Var bind(std::string_view name, Expr value) {
    const Var var = out_.var(name, value.type());
    rewriter_.append(out_.make<Bind>(var, value));
    return var;
  }

  void add_flat_view(Var in) {
    const auto shaped = rewriter_(in).to<Var>();
    const TensorType logical = shaped.tensor_type();
    const Expr view = out_.call(op::kDeclTensor, {out_.data(shaped)}, {}, {flat_type(logical)});
    flat_[in.id()] = {logical, bind(in.name(), view)};
  }

  Outcome rewrite_bind(Bind statement) {
    const Var var = statement.var();
    if (!var.is_tensor() || is_flat(var.tensor_type()) ||
        var.tensor_type().scope() == MemoryScope::Tmem) {
      return Outcome::Keep;
    }
    const auto maker = statement.value().as<Call>();
    const bool retypable =
        maker && (maker->op_name() == op::kAllocTensor || maker->op_name() == op::kDeclTensor);
    if (whole_.contains(var.id()) || !retypable) {
      rewriter_.append(rewriter_.rebuild(statement));
      add_flat_view(var);
    } else {
      const auto logical = rewriter_(var.type()).to<TensorType>();
      const Expr made =
          out_.call(maker->op_name(), rewriter_(maker->args()), {}, {flat_type(logical)});
      check_start(made);
      const Var flat = bind(var.name(), made);
      flat_[var.id()] = {logical, flat};
      rewriter_.substitute(var, flat);
    }
    return Outcome::Replaced;
  }

  TensorLoad access(Var tensor, List<Expr> indices_in) {
    const auto flat = flat_.find(tensor.id());
    if (flat == flat_.end()) return out_.load(rewriter_(tensor), rewriter_(indices_in));
    return out_.load(flat->second.tensor, {offset(flat->second.logical, indices_in)});
  }

  /// Applying a layout may use an index twice or not at all, so an index with effects is first
  /// bound to a variable. So is one that itself loads through a layout, or nested loads would grow
  /// exponentially.
  Expr offset(TensorType logical, List<Expr> indices_in) {
    std::vector<Expr> indices;
    for (const Expr index : indices_in) indices.push_back(rewriter_(index));
    std::vector<std::pair<Var, Expr>> bound;
    const auto repeats_too = [&](Expr index) {
      return any_of<TensorLoad>(
          index, [](TensorLoad load) { return load.source().tensor_type().layout().has_value(); });
    };
    if (logical.layout() &&
        (std::ranges::any_of(indices, [&](Expr index) { return facts_.has_effects(index); }) ||
         std::ranges::any_of(indices_in, repeats_too))) {
      for (Expr& index : indices) index = bind_scalar_part(index, bound);
    }
    Expr result = addressing_.offset(logical, indices);
    const auto ramp = result.as<Ramp>();
    const bool inside = ramp && ramp->stride().is<IntImm>();
    if (inside) result = ramp->base();
    for (std::size_t i = bound.size(); i-- > 0;)
      result = out_.let(bound[i].first, bound[i].second, result);
    return inside ? out_.ramp(result, ramp->stride(), ramp->dtype().lanes) : result;
  }

  Expr bind_scalar_part(Expr index, std::vector<std::pair<Var, Expr>>& bound) {
    if (const auto ramp = index.as<Ramp>(); ramp && ramp->stride().is<IntImm>()) {
      return out_.ramp(bind_scalar_part(ramp->base(), bound), ramp->stride(), ramp->dtype().lanes);
    }
    if (!facts_.reads_memory(index)) return index;
    const Var var = bound.emplace_back(out_.var("index", index.type()), index).first;
    facts_.define(var, index);
    return var;
  }

  std::optional<Expr> rewrite_pointer(Call call) {
    const bool element = call.op_name() == op::kAddressOf;
    if (!element && call.op_name() != op::kTensorData) return std::nullopt;
    const auto flat = flat_.find(call.args()[0].id());
    if (flat == flat_.end()) return std::nullopt;
    const auto [logical, tensor] = flat->second;
    if (!element) return out_.data(tensor);
    const Expr pointer = out_.address_of(tensor, {offset(logical, call.args().drop(1))});
    check_start(pointer);
    return pointer;
  }

  /// No pointer or view can start in the middle of a byte.
  std::optional<Expr> check_start(Expr expr) {
    const auto view = as_call(expr, op::kDeclTensor);
    const auto call = view ? view : as_call(expr, op::kAddressOf);
    if (!call) return std::nullopt;
    const DType dtype = (view ? expr : call->args()[0]).type().to<TensorType>().dtype();
    if (dtype.is_packed() && facts_.range(call->args()[1]).modulo(dtype.elements_in(1)) != 0) {
      out_.fail(error(Code::Layout,
                      "this may start in the middle of a byte, since two {} elements share each",
                      to_string(dtype))
                    .at(out_.location())
                    .help("give it an offset that is known to be even, such as 2 * i"));
    }
    return std::nullopt;
  }

  const Function& function_;
  Rewriter rewriter_;
  Builder& out_;
  Facts& facts_;
  Addressing addressing_;
  std::unordered_set<std::uint32_t> whole_;
  std::unordered_map<std::uint32_t, Flat> flat_;
};

}  // namespace

Result<Function> flatten(const Function& function, const Context& context) {
  const auto needs_work = [](TensorType type) {
    return !is_flat(type) || type.dtype().is_packed();
  };
  if (!function.has<TensorType>(needs_work)) return function;
  return Flattener(function, context).run();
}

}  // namespace flatir::passes
