// Where the host meets the driver and its caller: launches, tensor maps and exported functions.

#include <flatir/codegen/c_text.h>
#include <flatir/codegen/host/host_emitter.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/host/launch_needs.h>
#include <flatir/ir/host/tensor_maps.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/support/strings.h>

namespace flatir::codegen {

using namespace ir;

namespace {

template <class Table, class Key, class Projection = std::identity>
std::ptrdiff_t position_in(const Table& table, const Key& key, Projection projection = {}) {
  return std::ranges::find(table, key, projection) - table.begin();
}

std::string innermost_first(std::vector<Text> values) {
  std::ranges::reverse(values);
  return integer_array(values);
}

}  // namespace

Text HostEmitter::launch(Call node) {
  const LaunchConfig config = LaunchConfig::of(node);
  std::vector<Expr> numbers;
  for (const auto& [field, value] : config.fields()) {
    if (value.expr() != nullptr) numbers.push_back(*value.expr());
  }
  const Function kernel = unit_.module[node.args()[0].to<GlobalVar>()].value();
  return call_with(node, kernel, node.args().drop(1), numbers, [&](Texts values) {
    const auto text_of = [&](const std::optional<Operand>& operand, std::string_view absent) {
      if (!operand || operand->expr() == nullptr) return std::string(absent);
      return values[position_in(numbers, operand->expr()->id(), &Expr::id)].code;
    };
    const auto extents = [&](const Operands& given) {
      return comma_list(std::array<std::size_t, 3>{0, 1, 2}, [&](std::size_t axis) {
        return axis < given.size() ? text_of(given[axis], "1") : "1";
      });
    };
    return std::vector<Text>{{fmt::format(
        "(struct fl_launch){{{}, {{{}}}, {{{}}}, {{{}}}, {}, {}, {}}}", line_literal(node),
        extents(config.grid), extents(config.block), extents(config.cluster),
        !config.cluster.empty(), text_of(config.dynamic_smem_bytes, "0"),
        text_of(config.programmatic_stream_serialization, "false"))}};
  });
}

Text HostEmitter::tensor_map(Call node) {
  const List<Expr> args = node.args();
  const auto type = args[0].type().to<TensorType>();
  const bool has_options = node.op_name() != op::kTensorMap;
  const std::ptrdiff_t element = position_in(
      kMapElements, has_options && args[4].bits(0) != 0 ? "tf32" : map_type_of(type.dtype()),
      &MapElement::name);
  const std::optional<LayoutNode> layout = type.layout();
  const bool has_plain_rows =
      !layout || (layout->is<TileLayout>() && layout->tile().offset().empty() &&
                  std::ranges::equal(layout->tile().shard(), type.shape(), same, &Iter::extent));
  if (element == std::ssize(kMapElements) ||
      kMapElements[element].bits != type.dtype().total_bits() || !has_plain_rows) {
    return fail(error(Code::Argument, "TMA cannot copy {}", describe(type))
                    .note("its rows must be adjacent elements of 1, 2, 4 or 8 bytes"),
                node);
  }

  const std::vector<Text> shape = expressions(type.shape());
  std::vector<Text> strides(shape.size(), Text{"1"});
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (layout) {
      strides[axis] = expression(layout->tile().shard()[axis].stride());
    } else if (axis + 1 < shape.size()) {
      strides[axis] =
          axis + 2 == shape.size()
              ? shape.back()
              : call_text("fl_clamped_product", std::array{strides[axis + 1], shape[axis + 1]});
    }
  }
  const std::string name =
      args[0].is<Var>() ? std::string(args[0].to<Var>().name()) : describe(type);
  return {
      fmt::format(
          "&(struct fl_map){{.data = {}, .bytes = {}, .rank = {}, .element = {}, .swizzle = {}, "
          ".l2_promotion = {}, .fill = {}, .bits = {}, .extents = {}, .strides = {}, .box = {}}}",
          expression(args[0]).code, bytes(type, name, node), shape.size(), element,
          position_in(kMapSwizzles, std::pair(static_cast<int>(args[1].bits(0)), 16)),
          position_in(kMapPromotions, has_options ? static_cast<int>(args[2].bits(0)) : 256),
          has_options ? args[3].bits(0) : 0, type.dtype().total_bits(), innermost_first(shape),
          innermost_first(strides), innermost_first(expressions(args.drop(has_options ? 5 : 2)))),
      Precedence::Unary};
}

Text HostEmitter::encode_tensor_map(Call node) {
  const MapEncoding encoding = MapEncoding::of(node).value();
  if (!is_blank_map_[encoding.map.id()])
    return cannot_export("encode a tensor map that it did not allocate itself", node);
  const std::ptrdiff_t element =
      encoding.element >= 0
          ? encoding.element
          : position_in(kMapElements, map_type_of(encoding.dtype), &MapElement::name);
  const std::size_t rank = encoding.extents.size();
  return in_order(node.args().to_vector(), [&](Texts x) -> Text {
    // The first dimension has no stride, so its place is filled with the extent before it.
    const Texts strides = x.subspan(1 + rank, rank);
    return {fmt::format(
        "fl_describe({}, (struct fl_map){{.data = {}, .rank = {}, .element = {}, .interleave = {}, "
        ".swizzle = {}, .l2_promotion = {}, .fill = {}, .extents = {}, .strides = {}, .box = {}, "
        ".steps = {}}})",
        x[0].code, x[1].code, rank, element, encoding.interleave, encoding.swizzle,
        encoding.l2_promotion, encoding.oob_fill, integer_array(x.subspan(2, rank)),
        integer_array(strides), integer_array(x.last(2 * rank).first(rank)),
        integer_array(x.last(rank)))};
  });
}

Result<HostEmitter::Source> HostEmitter::launcher(int number,
                                                  const std::optional<std::string>& tensor_guard) {
  const LaunchNeeds needs = TRY(LaunchNeeds::of(function_, unit_.module, unit_.operators));
  std::vector<Text> declared = parameters();
  declared.insert(declared.begin(), {"struct fl_launch launch"});
  line(fmt::format("if (!fl_prepare(&launch, {})) return;", needs.shared_bytes));

  std::vector<Text> places;
  std::string packed;
  for (std::size_t i = 0; i < function_.params().size(); ++i) {
    const Var param = function_.params()[i];
    const std::string& given = bindings_[param.id()].code;
    const bool writes = needs.writes[i];
    std::string value = given;
    if (param.is_tensor()) {
      const std::string size = claim(fmt::format("{}_bytes", param.name()));
      value = claim(fmt::format("{}_address", param.name()));
      line(fmt::format("const int64_t {} = {};", size,
                       bytes(param.tensor_type(), param.name(), param)));
      line(fmt::format("CUdeviceptr {} = fl_on_device({}, {}, {});", value, given, size, writes));
      places.insert(places.end(), {{value}, c::as(uint64, {size})});
    } else if (param.type().is_opaque(opaque::kTensorMap)) {
      value = claim(fmt::format("{}_map", param.name()));
      // Under C99, cuda.h does not align it.
      line(fmt::format("CUtensorMap {} __attribute__((aligned(128)));", value));
      line(fmt::format("fl_encode(&{}, {}, {}, {});", value, given, writes,
                       string_literal(fmt::format("TMA cannot copy `{}`: ", param.name()))));
    } else if (!param.dtype()) {
      fail(error(Code::Unsupported, "a kernel cannot take {}", describe(param.type())), param);
    }
    packed += fmt::format("&{}, ", value);
  }
  if (tensor_guard) line(call_text(*tensor_guard, places).code + ';');
  line("CUdeviceptr report = 0;");
  // The driver reads only the parameters that a kernel declares, so the last is always there.
  line(fmt::format("void* parameters[] = {{{}&report}};", packed));
  line(needs.assertions == Assertions::None
           ? fmt::format("fl_launch({}, &launch, parameters, {});", number, needs.prints)
           : fmt::format("fl_launch_checked({}, &launch, parameters, &report, {});", number,
                         needs.assertions == Assertions::Exit));
  return finish(call_text("static void " + unit_.functions.at(function_.name()), declared).code);
}

Result<HostEmitter::Source> HostEmitter::entry(std::string_view symbol) {
  // The header shows the names as the script has them.
  Names shown;
  std::vector<Text> in_header;
  std::vector<Text> in_source;
  const auto add = [&](std::string_view type, std::string_view name, std::string_view inside) {
    in_header.push_back({fmt::format("{} {}", type, shown.claim(name))});
    in_source.push_back({fmt::format("{} {}", type, inside)});
  };
  std::vector<Var> vars = function_.params().to_vector();
  vars.insert(vars.end(), function_.symbols().begin(), function_.symbols().end());
  for (const Var var : vars) {
    if (var.type().is<PtrType>()) cannot_export("take a pointer, which has no size", var);
    add(var.is_tensor()                            ? "CUdeviceptr"
        : var.type().is_opaque(opaque::kTensorMap) ? "const CUtensorMap*"
                                                   : c_type(var.type(), var),
        var.name(), declare(var));
  }
  const bool returns = !function_.ret_type().is_void();
  if (returns) add(c_type(function_.ret_type(), function_.def()) + '*', "result", "result");
  add("CUstream", "stream", "stream");

  line("fl_begin(stream);");
  line("if (setjmp(fl_call.exit) != 0) return fl_end();");
  std::vector<Text> arguments;
  if (counts_depth(function_)) arguments.push_back({"0"});
  for (const Var var : vars) {
    const std::string& given = bindings_[var.id()].code;
    const std::string name = string_literal(var.name());
    if (var.is_tensor()) {
      const std::string memory = claim(fmt::format("{}_memory", var.name()));
      line(fmt::format("struct fl_memory {} = {{{}, {}}};", memory, given,
                       bytes(var.tensor_type(), var.name(), var)));
      line(
          fmt::format("fl_require_pointer({0}.device != 0 || {0}.bytes == 0, {1});", memory, name));
      arguments.push_back({fmt::format("(struct fl_pointer){{&{}, 0}}", memory)});
    } else if (var.type().is_opaque(opaque::kTensorMap)) {
      line(fmt::format("fl_require_pointer({} != NULL, {});", given, name));
      arguments.push_back({fmt::format("&(struct fl_map){{{}}}", given)});
    } else {
      arguments.push_back({given});
    }
  }
  if (returns) line(R"(fl_require_pointer(result != NULL, "result");)");
  line(fmt::format("{}{};", returns ? "*result = " : "",
                   call_text(unit_.functions.at(function_.name()), arguments).code));
  line("return fl_end();");
  const std::string head = fmt::format("int {}", symbol);
  Source source = TRY(finish(call_text(head, in_source).code));
  source.signature = call_text(head, in_header).code;
  return source;
}

}  // namespace flatir::codegen
