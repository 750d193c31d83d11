#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/output.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/host/arguments.h>
#include <flatir/runtime/host/interpreter.h>

#include <algorithm>
#include <cstdlib>

namespace flatir::runtime {

using namespace ir;

namespace {

/// The interpreter recurses on nodes and on calls; this bounds the two together.
constexpr int kMaxNesting = 2 * kMaxDepth;
constexpr std::int64_t kMaxHostAllocation = std::int64_t{1} << 34;

/// Counts one level of nesting for as long as it lives.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(++depth) {}
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

/// A number or a vector whose lanes `compute(lane)` gives.
template <class Compute>
Result<Datum> lanewise(DType type, const Compute& compute) {
  if (type.is_scalar()) return Datum(TRY(Result<Value>(compute(0))));
  Lanes lanes(type.lanes);
  for (std::size_t lane = 0; lane < lanes.size(); ++lane)
    lanes[lane] = TRY(Result<Value>(compute(lane)));
  return Datum(std::move(lanes));
}

Result<Datum> ramp(DType type, Value base, Value stride) {
  Value next = base;
  return lanewise(type, [&](std::size_t lane) -> Result<Value> {
    if (lane > 0) next = TRY(evaluate(BinaryOp::Add, next, stride));
    return next;
  });
}

Diagnostic cannot_interpret(std::string_view name, const Operator* row) {
  if (row == nullptr) return error(Code::UnknownOperator, "the operator `{}` is unknown", name);
  if (row->place == Place::Device)
    return error(Code::Misplaced, "`{}` cannot run on the host", name);
  return error(Code::Unsupported, "`{}` must be compiled before it can run", name);
}

/// Where one lane of the element at an offset lies.
struct ScalarPlace {
  ScalarPlace(const TensorRef& tensor, std::int64_t offset, std::size_t lane)
      : position((offset * tensor.dtype.lanes) +
                 static_cast<std::int64_t>(lane % tensor.dtype.lanes)),
        nibbles(tensor.dtype.bits() / 4),
        first_nibble((2 * tensor.data.offset) + (position * nibbles)) {}

  /// Among the tensor's scalars.
  std::int64_t position;
  int nibbles;
  /// Within the whole memory.
  std::int64_t first_nibble;
};

/// Of a pointer or a view that starts so many elements into a tensor.
Result<Wide> byte_offset(DType element, std::int64_t elements) {
  const Wide bits = Wide{elements} * element.total_bits();
  if (bits % 8 == 0) return bits / 8;
  return error(Code::Fault, "this starts in the middle of a byte, at {} element {}",
               to_string(element), elements);
}

}  // namespace

Frame::Frame(Machine& machine, Function function)
    : machine_(machine), function_(std::move(function)), slots_(function_.tree().size()) {}

Result<Datum> Frame::run() {
  if (machine_.depth + function_.def().entry().depth > kMaxNesting) {
    return error(Code::Limit, "calls nest deeper than the limit of {} levels", kMaxNesting);
  }
  if (TRY(execute(function_.body())) == Flow::Return) return std::move(returned_);
  if (function_.ret_type().is_void()) return Datum(Fields());
  return error(Code::Fault, "`{}` ended without returning a value", function_.name())
      .at(function_.location());
}

Result<Frame::Flow> Frame::execute(Stmt stmt) {
  const Nested nested(machine_.depth);
  if (++machine_.steps == machine_.options.max_host_steps) {
    return error(Code::Limit, "the host executed the limit of {} statements", machine_.steps)
        .at(stmt.location());
  }
  constexpr std::uint64_t kStepsUnwatched = 256;
  const Watcher& watcher = machine_.options.watcher;
  if (machine_.steps % kStepsUnwatched == 0 && watcher && !watcher({}))
    return error(Code::Limit, "the host was interrupted").at(stmt.location());
  Result<Flow> flow = match(
      stmt,
      [&](SeqStmt sequence) -> Result<Flow> {
        for (const Stmt next : sequence.seq()) {
          if (const Flow flow = TRY(execute(next)); flow != Flow::Next) return flow;
        }
        return Flow::Next;
      },
      [&](Bind bind) -> Result<Flow> {
        set(bind.var(), TRY(evaluate(bind.value())));
        return Flow::Next;
      },
      [&](TensorStore store) -> Result<Flow> {
        TRY(execute_store(store));
        return Flow::Next;
      },
      [&](Evaluate statement) -> Result<Flow> {
        TRY(evaluate(statement.value()));
        return Flow::Next;
      },
      [&](For loop) { return execute_for(loop); },
      [&](While loop) -> Result<Flow> {
        while (TRY(test(loop.condition()))) {
          const Flow flow = TRY(execute(loop.body()));
          if (flow == Flow::Return) return flow;
          if (flow == Flow::Break) break;
        }
        return Flow::Next;
      },
      [&](If branch) -> Result<Flow> {
        const auto taken = TRY(test(branch.condition())) ? branch.then_case() : branch.else_case();
        return taken ? execute(*taken) : Flow::Next;
      },
      [](Break) -> Result<Flow> { return Flow::Break; },
      [](Continue) -> Result<Flow> { return Flow::Continue; },
      [&](AssertStmt check) -> Result<Flow> {
        if (!TRY(test(check.condition()))) return check.failure();
        return Flow::Next;
      },
      [&](Return exit) -> Result<Flow> {
        returned_ = TRY(evaluate(exit.value()));
        return Flow::Return;
      },
      [&](RegionStmt region) -> Result<Flow> {
        return cannot_interpret(region.op().name(), machine_.operators.find(region.op().name()));
      });
  if (!flow) return std::move(flow).error().or_at(stmt.location());
  return flow;
}

Result<Frame::Flow> Frame::execute_for(For loop) {
  const Wide begin = TRY(evaluate(loop.begin())).number().integer();
  const Wide end = TRY(evaluate(loop.end())).number().integer();
  const Value step = TRY(evaluate(loop.step())).number();
  if (step.integer() < 1)
    return error(Code::Fault, "a loop's step is {}, which is below 1", to_string(step));
  for (Wide index = begin; index < end; index += step.integer()) {
    set(loop.var(), Value::from_integer(step.type, index));
    const Flow flow = TRY(execute(loop.body()));
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) break;
  }
  return Flow::Next;
}

Result<const TensorRef*> Frame::on_host(Var var, Access access) {
  const TensorRef& tensor = (*this)[var].value().tensor();
  Memory& memory = *tensor.data.memory;
  if (memory.kind == Memory::Kind::Device) {
    return error(Code::Argument, "`{}` is on the device (cuda), but host code needs it on the cpu",
                 var.name());
  }
  if (machine_.launcher != nullptr) TRY(machine_.launcher->bring_to_host(var, memory));
  memory.note_host_use();
  if (access == Access::Write) {
    TRY(memory.check_writable());
    memory.newer = Memory::Copy::Host;
  }
  return &tensor;
}

Result<std::int64_t> Frame::offset_of(Var var, const TensorRef& tensor, const Fields& indices,
                                      std::size_t lane) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Value index = indices[axis].lane(lane);
    if (index.integer() < 0 || index.integer() >= tensor.shape[axis]) {
      return error(Code::Fault, "index {} is outside axis {} of `{}`, whose shape is {}",
                   to_string(index), axis, var.name(), shape_text(tensor.shape));
    }
    position = (position * tensor.shape[axis]) + static_cast<std::int64_t>(index.integer());
  }
  return tensor.layout ? tensor.layout->locate(position) : position;
}

Result<> Frame::execute_store(TensorStore store) {
  // As in Python, the value comes before the indices.
  const Datum value = TRY(evaluate(store.value()));
  const Fields indices = TRY(evaluate_all(store.indices()));
  const TensorRef& tensor = *TRY(on_host(store.dest(), Access::Write));
  const DType stored = store.value().dtype();
  std::vector<bool>& written = tensor.data.memory->written;
  for (std::size_t lane = 0; lane < stored.lanes; ++lane) {
    const std::int64_t offset = TRY(offset_of(store.dest(), tensor, indices, lane));
    const ScalarPlace place(tensor, offset, lane);
    write_value(tensor.data.address(), place.position, value.lane(lane));
    if (!written.empty()) std::fill_n(written.begin() + place.first_nibble, place.nibbles, true);
  }
  return {};
}

Result<Datum> Frame::evaluate_load(TensorLoad load) {
  const Fields indices = TRY(evaluate_all(load.indices()));
  const TensorRef& tensor = *TRY(on_host(load.source(), Access::Read));
  const DType element = tensor.dtype.element();
  const std::vector<bool>& written = tensor.data.memory->written;
  return lanewise(load.dtype(), [&](std::size_t lane) -> Result<Value> {
    const std::int64_t offset = TRY(offset_of(load.source(), tensor, indices, lane));
    const ScalarPlace place(tensor, offset, lane);
    for (int nibble = 0; !written.empty() && nibble < place.nibbles; ++nibble) {
      if (written[place.first_nibble + nibble]) continue;
      return error(Code::Fault, "this reads an element of `{}` that nothing wrote",
                   load.source().name());
    }
    return read_value(tensor.data.address(), place.position, element);
  });
}

Result<Datum> Frame::evaluate(Expr expr) {
  const Nested nested(machine_.depth);
  Result<Datum> value = evaluate_kind(expr);
  if (!value) return std::move(value).error().or_at(expr.location());
  return value;
}

Result<Fields> Frame::evaluate_all(List<Expr> exprs) {
  Fields values;
  values.reserve(exprs.size());
  for (const Expr expr : exprs) values.push_back(TRY(evaluate(expr)));
  return values;
}

Result<bool> Frame::test(Expr condition) { return TRY(evaluate(condition)).number().bits != 0; }

Result<std::int64_t> Frame::integer(Expr expr) {
  const Wide value = TRY(evaluate(expr)).number().integer();
  return static_cast<std::int64_t>(std::min(value, max_of(int64)));
}

Result<Datum> Frame::evaluate_binary(Binary binary) {
  Datum a = TRY(evaluate(binary.a()));
  const BinaryOp op = binary.op();
  const bool lazy = (op == BinaryOp::And || op == BinaryOp::Or) && binary.dtype().is_scalar();
  if (lazy && (a.number().bits != 0) == (op == BinaryOp::Or)) return a;
  const Datum b = TRY(evaluate(binary.b()));
  return lanewise(binary.dtype(),
                  [&](std::size_t lane) { return ir::evaluate(op, a.lane(lane), b.lane(lane)); });
}

Result<Datum> Frame::evaluate_kind(Expr expr) {
  const DType dtype = expr.dtype();
  return match(
      expr,
      [&](Var var) -> Result<Datum> {
        if (const std::optional<Datum>& value = (*this)[var]) return *value;
        return error(Code::Argument, "no argument gives `{}` its value", var.name());
      },
      [](IntImm imm) -> Result<Datum> { return Datum(imm.value()); },
      [](FloatImm imm) -> Result<Datum> { return Datum(imm.value()); },
      [&](Binary binary) { return evaluate_binary(binary); },
      [&](Unary unary) -> Result<Datum> {
        const Datum a = TRY(evaluate(unary.a()));
        return lanewise(dtype,
                        [&](std::size_t lane) { return ir::evaluate(unary.op(), a.lane(lane)); });
      },
      [&](Cast conversion) -> Result<Datum> {
        const Datum value = TRY(evaluate(conversion.value()));
        return lanewise(dtype,
                        [&](std::size_t lane) { return cast(value.lane(lane), dtype.element()); });
      },
      [&](Select select) -> Result<Datum> {
        const Datum condition = TRY(evaluate(select.condition()));
        const Datum first = TRY(evaluate(select.true_value()));
        const Datum second = TRY(evaluate(select.false_value()));
        return lanewise(dtype, [&](std::size_t lane) {
          return (condition.lane(lane).bits != 0 ? first : second).lane(lane);
        });
      },
      [&](Let let) -> Result<Datum> {
        set(let.var(), TRY(evaluate(let.value())));
        return evaluate(let.body());
      },
      [&](Ramp node) -> Result<Datum> {
        const Value base = TRY(evaluate(node.base())).number();
        return ramp(dtype, base, TRY(evaluate(node.stride())).number());
      },
      [&](Broadcast broadcast) -> Result<Datum> {
        return Datum(Lanes(dtype.lanes, TRY(evaluate(broadcast.value())).number()));
      },
      [&](Shuffle shuffle) -> Result<Datum> {
        Lanes all;
        for (const Expr source : shuffle.vectors()) {
          const Datum vector = TRY(evaluate(source));
          for (std::size_t lane = 0; lane < source.dtype().lanes; ++lane)
            all.push_back(vector.lane(lane));
        }
        return lanewise(dtype,
                        [&](std::size_t lane) { return all[shuffle.indices()[lane].bits(0)]; });
      },
      [&](TensorLoad load) { return evaluate_load(load); },
      [&](Call call) { return evaluate_call(call); },
      [&](Tuple tuple) -> Result<Datum> { return Datum(TRY(evaluate_all(tuple.fields()))); },
      [&](TupleGetItem item) -> Result<Datum> {
        return std::get<Fields>(TRY(evaluate(item.tuple_value())))[item.index()];
      },
      [](Descriptive other) -> Result<Datum> {
        return error(Code::Unsupported, "{} has no value at run time", ir::describe(other.type()));
      });
}

Result<Datum> Frame::evaluate_call(Call call) {
  const std::string_view name = call.op_name();
  const List<Expr> args = call.args();
  if (call.op().is<GlobalVar>()) return call_function(call);
  if (name == op::kLaunch) return launch(call);
  if (name == op::kAllocTensor || name == op::kDeclTensor) return make_tensor(call);
  if (name == op::kReinterpret) return reinterpret(call);
  if (name == op::kPrint || name == op::kRefuse) return output(call);
  if (name == op::kTensorMap) {
    const TensorRef tensor = TRY(evaluate(args[0])).tensor();
    return Datum(std::make_shared<TensorMap>(TensorMap{
        tensor,
        {.box = as_ints(args.drop(2)).value(), .swizzle = static_cast<int>(args[1].bits(0))}}));
  }
  if (name == kTensorMapWithOptions) {
    const TensorRef tensor = TRY(evaluate(args[0])).tensor();
    return Datum(std::make_shared<TensorMap>(
        TensorMap{tensor,
                  {.box = as_ints(args.drop(5)).value(),
                   .swizzle = static_cast<int>(args[1].bits(0)),
                   .type = args[4].bits(0) != 0 ? "tf32" : "",
                   .fills_with_nan = args[3].bits(0) != 0,
                   .l2_promotion = static_cast<int>(args[2].bits(0))}}));
  }
  if (name == op::kBlankTensorMap) return Datum(std::make_shared<TensorMap>());
  if (name == op::kEncodeTensorMap) return encode_tensor_map(call);
  if (name == op::kPointerOffset) {
    Pointer pointer = std::get<Pointer>(TRY(evaluate(args[0])));
    const Wide offset = Wide{pointer.offset} + TRY(integer(args[1]));
    if (offset < 0 || offset > pointer.memory->size)
      return error(Code::Fault, "this points at byte {} of {}", offset, pointer.memory->size);
    pointer.offset = static_cast<std::int64_t>(offset);
    return Datum(std::move(pointer));
  }
  if (name == op::kSmCount && machine_.launcher != nullptr)
    return Datum(Value::from_integer(int32, machine_.launcher->device().sm_count));
  if (name == op::kIfThenElse) return evaluate(args[TRY(test(args[0])) ? 1 : 2]);
  if (name == op::kAlignedRamp) {
    const Value base = TRY(evaluate(args[0])).number();
    return ramp(call.dtype(), base, Value::from_integer(base.type, 1));
  }
  if (name == op::kAssume) {
    if (!TRY(test(args[0]))) return error(Code::Fault, "this assumption is false");
    return Datum(Fields());
  }
  if (name == op::kCheckedIndex) {
    const Datum index = TRY(evaluate(args[0]));
    const Datum extent = TRY(evaluate(args[1]));
    return lanewise(call.dtype(), [&](std::size_t lane) -> Result<Value> {
      const Wide value = index.lane(lane).integer();
      if (value < 0 || value >= extent.lane(lane).integer()) return failure_of(call);
      return index.lane(lane);
    });
  }
  if (name == op::kCheckedThat) {
    const bool holds = TRY(test(args[0]));
    return holds ? evaluate(args[2]) : failure_of(call);
  }
  if (name == op::kTensorData || name == op::kAddressOf) {
    const auto var = args[0].to<Var>();
    const TensorRef& tensor = (*this)[var].value().tensor();
    const std::int64_t offset = TRY(offset_of(var, tensor, TRY(evaluate_all(args.drop(1))), 0));
    const auto bytes =
        static_cast<std::int64_t>(TRY(byte_offset(tensor.dtype, args.size() > 1 ? offset : 0)));
    return Datum(Pointer{tensor.data.memory, tensor.data.offset + bytes});
  }

  const Operator* row = machine_.operators.find(name);
  if (row == nullptr || !row->evaluate) return cannot_interpret(name, row);
  if (row->effect != Effect::Pure && machine_.launcher != nullptr)
    machine_.launcher->stop_recording();
  const Fields operands = TRY(evaluate_all(args));
  return lanewise(call.dtype(), [&](std::size_t lane) {
    Lanes scalars;
    for (const Datum& operand : operands) scalars.push_back(operand.lane(lane));
    return row->evaluate(scalars);
  });
}

Result<Datum> Frame::call_function(Call call) {
  Frame callee(machine_, TRY(machine_.module[call.op().to<GlobalVar>()]));
  if (Result<> bound = bind_arguments(callee, TRY(evaluate_all(call.args()))); !bound) {
    return std::move(bound).error().at(call.location(), "in this call");
  }
  return callee.run();
}

Result<Datum> Frame::launch(Call call) {
  if (machine_.launcher == nullptr)
    return cannot_interpret(op::kLaunch, machine_.operators.find(op::kLaunch));
  const LaunchConfig config = LaunchConfig::of(call);
  const auto number = [&](const Operand& operand) {
    return operand.expr() != nullptr ? integer(*operand.expr()) : 1;
  };
  const auto extents = [&](const Operands& operands) -> Result<Launch::Extents> {
    Launch::Extents values{1, 1, 1};
    for (std::size_t axis = 0; axis < operands.size(); ++axis)
      values[axis] = TRY(number(operands[axis]));
    return values;
  };
  Launch launch;
  launch.grid = TRY(extents(config.grid));
  launch.block = TRY(extents(config.block));
  if (!config.cluster.empty()) launch.cluster = TRY(extents(config.cluster));
  if (config.dynamic_smem_bytes) launch.shared_bytes = TRY(number(*config.dynamic_smem_bytes));
  if (const auto& early = config.programmatic_stream_serialization)
    launch.starts_early = TRY(number(*early)) != 0;

  const Fields arguments = TRY(evaluate_all(call.args().drop(1)));
  Frame kernel(machine_, TRY(machine_.module[call.args()[0].to<GlobalVar>()]));
  TRY(bind_arguments(kernel, arguments));
  TRY(machine_.launcher->launch(kernel.function(), launch, arguments));
  return Datum(Fields());
}

Result<TensorRef> Frame::describe(TensorType type) {
  TensorRef tensor{.dtype = type.dtype()};
  for (const Expr extent : type.shape()) tensor.shape.push_back(TRY(integer(extent)));
  if (const auto layout = type.layout()) {
    tensor.layout = Layout::of(*layout, [&](Expr expr) -> std::optional<std::int64_t> {
      const Result<std::int64_t> value = integer(expr);
      return value && *value >= 0 ? std::optional(*value) : std::nullopt;
    });
    if (!tensor.layout)
      return error(Code::Fault, "the layout has a number that is negative or undefined");
  }
  tensor.bytes = TRY(storage_bytes(tensor.dtype, tensor.shape, tensor.layout));
  return tensor;
}

Result<Datum> Frame::make_tensor(Call call) {
  const auto type = call.type().to<TensorType>();
  if (type.scope() == MemoryScope::Tmem)
    return error(Code::Misplaced, "the host has no tensor memory");
  TensorRef tensor = TRY(describe(type));
  if (call.args().empty()) {
    if (tensor.bytes > kMaxHostAllocation) {
      return error(Code::Limit, "a host function cannot allocate more than {} GiB",
                   kMaxHostAllocation >> 30);
    }
    const std::size_t alignment = std::clamp<std::size_t>(type.data_alignment(), 16, 4096);
    void* start = std::aligned_alloc(alignment, (tensor.bytes / alignment + 1) * alignment);
    if (start == nullptr)
      return error(Code::Limit, "there is no memory for {} bytes", tensor.bytes);
    tensor.data.memory = std::make_shared<Memory>(Memory{.start = static_cast<std::byte*>(start),
                                                         .size = tensor.bytes,
                                                         .kind = Memory::Kind::Allocation,
                                                         .storage = {start, std::free},
                                                         .tracked = true});
  } else {
    tensor.data = std::get<Pointer>(TRY(evaluate(call.args()[0])));
    const Wide offset =
        tensor.data.offset + TRY(byte_offset(tensor.dtype, TRY(integer(call.args()[1]))));
    if (offset < 0 || offset + tensor.bytes > tensor.data.memory->size) {
      return error(Code::Fault, "a view of {} bytes at byte {} does not fit in {} bytes",
                   tensor.bytes, offset, tensor.data.memory->size);
    }
    tensor.data.offset = static_cast<std::int64_t>(offset);
  }
  return Datum(std::make_shared<const TensorRef>(std::move(tensor)));
}

Result<Datum> Frame::output(Call call) {
  const std::string text = TRY(
      text_of(call, [&](Expr number) -> Result<Value> { return TRY(evaluate(number)).number(); }));
  if (call.op_name() == op::kRefuse)
    return Diagnostic(call.attrs().flag(attr::kOfLaunch) ? Code::Launch : Code::Argument, text);
  if (machine_.launcher != nullptr) machine_.launcher->stop_recording();
  const Watcher& watcher = machine_.options.watcher;
  if (watcher && !watcher({.has_output = true}))
    return error(Code::Limit, "the host was interrupted");
  TRY(write_file("-", text));
  return Datum(Fields());
}

Result<Datum> Frame::reinterpret(Call call) {
  Datum value = TRY(evaluate(call.args()[0]));
  const bool from_pointer = std::holds_alternative<Pointer>(value);
  if (from_pointer != call.type().is<PtrType>()) {
    return error(Code::Unsupported,
                 "the host checks every pointer, so it cannot treat one as a number");
  }
  return from_pointer ? value : Datum::from_bytes(value.to_bytes().data(), call.dtype());
}

}  // namespace flatir::runtime
