// Tensors, pointers, control and launches.

#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/rows.h>

#include <bit>

namespace flatir::ir {
namespace {

Result<> check_alloc(Node node) {
  const auto type = node.to<Call>().type().as<TensorType>();
  if (!type) return error(Code::Type, "only a tensor can be allocated");
  if (type->scope() == MemoryScope::Tmem) {
    return error(Code::Type, "tensor memory cannot be allocated as a tensor")
        .help("call T.ptx.tcgen05.alloc, and declare a tensor at the address that it gives");
  }
  return {};
}

Result<> check_view(Node node) {
  const auto call = node.to<Call>();
  const auto type = call.type().as<TensorType>();
  if (!type) return error(Code::Type, "only a tensor can be declared");
  const Expr data = call.args()[0];
  if (type->scope() == MemoryScope::Tmem) {
    if (data.dtype() == uint32 && call.args()[1].as_int() == 0) return {};
    return error(Code::Type, "a tensor in tensor memory needs a uint32 address and no offset");
  }
  const auto pointer = data.type().as<PtrType>();
  if (!pointer || (pointer->scope() != type->scope() &&
                   !(is_shared(pointer->scope()) && is_shared(type->scope())))) {
    return error(Code::Type, "{} cannot be declared over {}", describe(*type),
                 describe(data.type()));
  }
  return {};
}

Result<> check_addressable(Node node) {
  const auto tensor = node.to<Call>().args()[0].to<Var>();
  if (tensor.tensor_type().scope() != MemoryScope::Tmem) return {};
  return error(Code::Type, "`{}` is in tensor memory, which no pointer can reach", tensor.name());
}

Result<> check_address(Node node) {
  const List<Expr> args = node.to<Call>().args();
  const auto tensor = args[0].to<Var>();
  if (tensor.tensor_type().shape().size() + 1 != args.size()) {
    return error(Code::Type, "`{}` needs {} indices, not {}", tensor.name(),
                 tensor.tensor_type().shape().size(), args.size() - 1);
  }
  return check_addressable(node);
}

Result<> check_aligned_ramp(Node node) {
  const auto call = node.to<Call>();
  const DType lanes = call.dtype();
  if (lanes.is_vector() && std::has_single_bit(lanes.lanes) &&
      lanes.element() == call.args()[0].dtype()) {
    return {};
  }
  return error(Code::Type, "an aligned ramp is a vector of its base's type, with 2^k lanes");
}

Result<> check_reinterpret(Node node) {
  const auto bits = [](Type type) {
    return type.is<PtrType>() ? 64 : type.prim().is_bool() ? 0 : type.prim().total_bits();
  };
  const auto call = node.to<Call>();
  const Type from = call.args()[0].type();
  if (bits(from) != 0 && bits(from) == bits(call.type())) return {};
  return error(Code::Type, "cannot reinterpret {} as {}", describe(from), describe(call.type()));
}

}  // namespace

std::vector<Operator> core_rows() {
  using enum Accepts;
  using std::string;
  return {
      {.name = string(op::kAllocTensor),
       .result = returns::TypeArgument{},
       .effect = Effect::Declares,
       .check = check_alloc,
       .summary = "Allocates a tensor of the given type."},
      {.name = string(op::kDeclTensor),
       .parameters = {{"data"}, {"elem_offset", Integer, 0}},
       .result = returns::TypeArgument{},
       .effect = Effect::Pure,
       .check = check_view,
       .summary = "Declares a tensor over existing memory. `elem_offset` counts elements of the "
                  "new tensor's own type."},
      {.name = string(op::kTensorData),
       .parameters = {{"tensor", Tensor}},
       .result = returns::PointerInto{0},
       .effect = Effect::Pure,
       .check = check_addressable,
       .summary = "A pointer to a tensor's first element."},
      {.name = string(op::kAddressOf),
       .parameters = {{"tensor", Tensor}},
       .rest = Integer,
       .result = returns::PointerInto{0},
       .effect = Effect::Pure,
       .check = check_address,
       .summary = "A pointer to the element at these indices."},
      {.name = string(op::kAlignedRamp),
       .parameters = {{"base", Integer}},
       .result = returns::TypeArgument{},
       .effect = Effect::Pure,
       .check = check_aligned_ramp,
       .summary = "The ramp from `base` by ones. As an index it promises that the elements are "
                  "adjacent and aligned to their total size, or to 16 bytes, so that wide "
                  "instructions can move them."},
      {.name = string(op::kReinterpret),
       .parameters = {{"value"}},
       .result = returns::TypeArgument{},
       .effect = Effect::Pure,
       .check = check_reinterpret,
       .summary = "The same bits as another type, or as a pointer."},
      {.name = string(op::kIfThenElse),
       .parameters = {{"condition", Bool}, {"true_value", Number}, {"false_value", Number}},
       .result = returns::LikeOperand{1},
       .effect = Effect::Pure,
       .summary = "One of two values. Unlike `T.Select`, it evaluates only the one that it gives."},
      {.name = string(op::kAssume),
       .parameters = {{"condition", Bool}},
       .effect = Effect::Declares,
       .summary = "States a fact for passes to rely on. The host checks it, and so does a kernel "
                  "under `--check`."},
      {.name = string(op::kDeviceEntry),
       .form = Operator::Form::Region,
       .rest = Integer,
       .has_attrs = true,
       .place = Place::Host,
       .check = check_launch,
       .summary = "Runs its body on the GPU."},
      {.name = string(op::kLaunch),
       .parameters = {{"kernel"}},
       .rest = Any,
       .has_attrs = true,
       .place = Place::Host,
       .check = check_launch,
       .summary = "Launches a kernel. Compiling makes this of a `T.device_entry`."},
  };
}

}  // namespace flatir::ir
