// A tensor is a pointer. Its shape and layout are expressions of variables that never change, so
// they are written out wherever they are needed.

#include <flatir/codegen/c_text.h>
#include <flatir/codegen/host/host_emitter.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/support/strings.h>

namespace flatir::codegen {

using namespace ir;

std::string integer_array(std::span<const Text> values) {
  return values.empty() ? "NULL"
                        : fmt::format("(const int64_t[]){{{}}}", comma_list(values, &Text::code));
}

std::vector<Text> HostEmitter::expressions(List<Expr> values) {
  std::vector<Text> texts;
  for (const Expr value : values) texts.push_back(expression(value));
  return texts;
}

std::string HostEmitter::layout(LayoutNode node) {
  std::vector<Text> extents;
  std::vector<Text> strides;
  for (const Iter iter : node.tile().shard()) {
    extents.push_back(expression(iter.extent()));
    strides.push_back(iter.axis() == axis::kMemory ? expression(iter.stride()) : Text{"0"});
  }
  const std::optional<Expr> first = node.tile().offset().find(axis::kMemory);
  std::string fields = fmt::format("{}, {}, {}, {}", extents.size(), integer_array(extents),
                                   integer_array(strides), first ? expression(*first).code : "0");
  const Layout constants = Layout::of(node, [](Expr) { return 0; }).value();
  if (const std::optional<Swizzle> swizzle = constants.swizzle) {
    fields += fmt::format(", {}, {}, {}", swizzle->mask(), swizzle->atom_length,
                          swizzle->mask() | ((1 << swizzle->per_element) - 1));
  }
  return fmt::format("((struct fl_layout){{{}}})", fields);
}

/// It faults on a shape or a layout that no tensor can have.
std::string HostEmitter::bytes(TensorType type, std::string_view name, Node user) {
  const std::string named = string_literal(name);
  const std::optional<LayoutNode> node = type.layout();
  if (node && std::ranges::count(node->tile().replica(), axis::kMemory, &Iter::axis) != 0)
    return cannot_export("hold a tensor that has replicas in memory", user).code;
  std::string elements = fmt::format("fl_elements({}, {}, {})", named, type.shape().size(),
                                     integer_array(expressions(type.shape())));
  if (node) elements = fmt::format("fl_span({}, {}, {})", named, elements, layout(*node));
  return fmt::format("fl_bytes({}, {}, {})", named, elements, type.dtype().total_bits());
}

std::string HostEmitter::element_offset(Var tensor, Texts indices, Node access) {
  const TensorType type = tensor.tensor_type();
  std::string position = "0";
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Text extent = expression(type.shape()[axis]);
    const std::optional<Wide> known = indices[axis].constant;
    const std::string index =
        known && known >= 0 && known < extent.constant
            ? indices[axis].code
            : fmt::format("fl_index({}, {}, {}, {})", indices[axis].code, extent.code,
                          string_literal(tensor.name()), line_literal(access));
    position = axis == 0 ? index
                         : fmt::format("({} * (int64_t){} + {})", position,
                                       extent.within(Precedence::Unary), index);
  }
  const std::optional<LayoutNode> node = type.layout();
  return node ? fmt::format("fl_locate({}, {})", position, layout(*node)) : position;
}

Text HostEmitter::access(Node node, Var tensor, List<Expr> indices, std::optional<Expr> stored) {
  const DType dtype = tensor.tensor_type().dtype();
  if (!c::holds(dtype))
    return cannot_export(fmt::format("use elements of {}", to_string(dtype)), node);
  // As in Python, a stored value comes before the indices.
  std::vector<Expr> operands = indices.to_vector();
  if (stored) operands.insert(operands.begin(), *stored);
  return in_order(operands, [&](Texts x) -> Text {
    const std::string& name = bindings_[tensor.id()].code;
    const std::string offset = element_offset(tensor, x.last(indices.size()), node);
    if (is_array_[tensor.id()]) {
      const std::string element = fmt::format("{}[{}]", name, offset);
      return stored ? Text{element + " = " + x[0].code, Precedence::Conditional} : Text{element};
    }
    // Any byte but 0 is true, which C's own bool may not hold.
    if (dtype.is_bool() && !stored)
      return {
          fmt::format("(FL_LOAD(uint8_t, {}, ({}), {}) != 0)", name, offset, line_literal(node))};
    const std::string type = c::type_name(dtype);
    return {stored
                ? fmt::format("FL_STORE({}, {}, ({}), ({}), {})", type, name, offset, x[0].code,
                              line_literal(node))
                : fmt::format("FL_LOAD({}, {}, ({}), {})", type, name, offset, line_literal(node))};
  });
}

/// The operators that give a tensor or a pointer.
Text HostEmitter::pointer(Call node) {
  const std::string_view name = node.op_name();
  const auto advanced = [&](const Text& start, std::string_view elements, DType dtype,
                            std::string_view size) -> Text {
    return {fmt::format("fl_advance({}, {}, {}, {}, {})", start.code, elements, dtype.total_bits(),
                        size, line_literal(node))};
  };
  return in_order(node.args().to_vector(), [&](Texts x) -> Text {
    if (name == op::kTensorData ||
        (name == op::kReinterpret && node.args()[0].type().is<PtrType>()))
      return x[0];
    if (name == op::kPointerOffset) return advanced(x[0], x[1].code, uint8, "0");
    if (name == op::kAddressOf) {
      const auto tensor = node.args()[0].to<Var>();
      const std::string offset = x.size() > 1 ? element_offset(tensor, x.subspan(1), node) : "0";
      return advanced(x[0], offset, tensor.tensor_type().dtype(), "0");
    }
    const auto type = node.type().as<TensorType>();
    if (!type || type->scope() == MemoryScope::Tmem ||
        (name != op::kAllocTensor && name != op::kDeclTensor))
      return cannot_export(fmt::format("get {} from `{}`", describe(node.type()), name), node);
    const std::string size = fmt::format("(fl_call.line = {}, {})", line_literal(node),
                                         bytes(*type, describe(*type), node));
    return x.empty() ? Text{"fl_allocate(" + size + ')'}
                     : advanced(x[0], x[1].code, type->dtype(), size);
  });
}

}  // namespace flatir::codegen
