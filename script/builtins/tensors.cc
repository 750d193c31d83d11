// Allocating, viewing and indexing tensors. A new tensor is bound at once, under the name that it
// is being assigned to.

#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/printout.h>
#include <flatir/script/tvm/tiles.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace flatir::ir::script {
namespace {

Result<Object> bind_new(Evaluator& script, const Arguments& args, TensorType type) {
  TRY(script.emitter.emitting("a new tensor", args.call.span));
  return Object(script.builder_at(args.call.span).alloc(args.call.tensor_name(), type));
}

Result<Object> bind_view(Evaluator& script, const Arguments& args, TensorType type, Expr data,
                         const Operand& offset) {
  TRY(script.emitter.emitting("a view", args.call.span));
  const Var view =
      script.builder_at(args.call.span).view(args.call.tensor_name(), type, data, offset);
  tvm::note_view(script, view, data, offset);
  return Object(view);
}

template <MemoryScope Usual>
Result<Object> allocate(Evaluator& script, const Arguments& args) {
  const TensorType type = TRY(tensor_type(script, args, Usual));
  // Apache TVM prints a pool so, and leaves its alignment unsaid.
  const bool is_pool = type.scope() == MemoryScope::SharedDyn && args["align"].is<None>() &&
                       type.static_shape() == std::vector<std::int64_t>{0};
  if (!is_pool) return bind_new(script, args, type);
  const Object pool = TRY(bind_new(script, args, script.builder().aligned(type, kPoolAlignment)));
  script.emitter.open_function()->printed_pool = PoolState{pool.as<Expr>()->to<Var>()};
  return pool;
}

Result<TensorType> scalar_type(Evaluator& script, const Arguments& args, MemoryScope usual) {
  const DType dtype = args.has(0) ? TRY(script.convert.dtype(args[0])) : float32;
  const MemoryScope scope = TRY(script.convert.scope(args["scope"], usual));
  return script.builder().tensor_type({1}, dtype, {.scope = scope});
}

template <MemoryScope Usual>
Result<Object> allocate_scalar(Evaluator& script, const Arguments& args) {
  const Object tensor = TRY(bind_new(script, args, TRY(scalar_type(script, args, Usual))));
  return Object(Cell{TRY(script.convert.tensor(tensor))});
}

Result<Object> declare_over(Evaluator& script, const Arguments& args, TensorType type) {
  const Object& memory = args[type.scope() == MemoryScope::Tmem ? "allocated_addr" : "data"];
  if (memory.is<None>()) {
    return error(Code::Operands, "a view needs `data`, or in tensor memory `allocated_addr`");
  }
  const Operand place = TRY(script.convert.operand(memory));
  const Expr data =
      script.builder().convert(place, type.scope() == MemoryScope::Tmem ? uint32 : DType());
  const Object& offset = args["elem_offset"];
  const Operand elements = offset.is<None>() ? 0 : TRY(script.convert.operand(offset));
  const Object tensor = TRY(bind_view(script, args, type, data, elements));
  if (type.scope() == MemoryScope::Tmem)
    tvm::note_tmem_address(script, *tensor.as<Expr>(), data, elements);
  return tensor;
}

/// A view's scope is its pointer's, unless it says otherwise.
MemoryScope scope_behind(const Object& data) {
  const auto pointer = data.is<Expr>() ? data.as<Expr>()->type().as<PtrType>() : std::nullopt;
  return pointer ? pointer->scope() : MemoryScope::Global;
}

Result<Object> declare(Evaluator& script, const Arguments& args) {
  return declare_over(script, args, TRY(tensor_type(script, args, scope_behind(args["data"]))));
}

Result<Object> declare_scalar(Evaluator& script, const Arguments& args) {
  const TensorType type = TRY(scalar_type(script, args, scope_behind(args["data"])));
  return Object(Cell{TRY(script.convert.tensor(TRY(declare_over(script, args, type))))});
}

Result<Object> view_as(Evaluator& script, const Arguments& args, Var tensor, const Operands& shape,
                       DType dtype, std::optional<LayoutNode> layout) {
  const TensorType old = tensor.tensor_type();
  Builder& out = script.builder_at(args.call.span);
  const TensorType type =
      out.tensor_type(shape, dtype, {old.scope(), layout, old.data_alignment()});
  const std::optional<Layout> before = Layout::of(old);
  const std::optional<Layout> after = Layout::of(type);
  // A pool is declared empty, and grows to hold its views.
  const bool grows = is_shared(old.scope()) && before && before->span() == 0;
  if (before && after && !grows &&
      Wide{after->span()} * dtype.total_bits() > Wide{before->span()} * old.dtype().total_bits()) {
    return error(Code::Layout, "this view needs {} elements of memory, and `{}` has {}",
                 after->span(), tensor.name(), before->span());
  }
  return bind_view(script, args, type, out.data(tensor), 0);
}

/// The same bits in elements of another size, if its lowest digit runs through whole ones.
std::optional<Layout> in_elements_of(DType to, DType from, Layout layout) {
  if (layout.shard.empty() || layout.shard.back() != Layout::Iter{layout.shard.back().extent, 1})
    return std::nullopt;
  bool whole = true;
  const auto convert = [&](std::int64_t& count) {
    const Wide bits = Wide{count} * from.total_bits();
    whole = whole && bits % to.total_bits() == 0 && fits(bits, int64);
    count = static_cast<std::int64_t>(bits / to.total_bits());
  };
  convert(layout.shard.back().extent);
  for (const std::span iters :
       {std::span(layout.shard).first(layout.shard.size() - 1), std::span(layout.replica)}) {
    for (Layout::Iter& iter : iters) {
      if (iter.axis == axis::kMemory) convert(iter.stride);
    }
  }
  if (const auto start = layout.offset.find(axis::kMemory); start != layout.offset.end())
    convert(start->second);
  if (layout.swizzle) {
    std::int64_t chunk = std::int64_t{1} << layout.swizzle->per_element;
    convert(chunk);
    whole = whole && std::has_single_bit(static_cast<std::uint64_t>(chunk));
    layout.swizzle->per_element = std::countr_zero(static_cast<std::uint64_t>(chunk));
  }
  return whole ? std::optional(std::move(layout)) : std::nullopt;
}

/// `A.view(d0, d1, layout=)` has another shape, and `A.view(dtype)` another element type.
Result<Object> view(Evaluator& script, const Arguments& args) {
  const Var tensor = TRY(script.convert.tensor(args[0]));
  const TensorType old = tensor.tensor_type();
  std::optional<LayoutNode> layout = old.layout();
  if (!args["layout"].is<None>()) layout = TRY(script.convert.layout(args["layout"]));
  const Object only =
      args.rest.size() == 1 ? args.rest[0] : Object(script.arena.sequence(args.rest));
  if (!only.is<DType>() && !only.is<Text>())
    return view_as(script, args, tensor, TRY(script.convert.operands(only)), old.dtype(), layout);

  const DType dtype = TRY(script.convert.dtype(only));
  Operands shape = old.shape().to_vector<Operand>();
  if (dtype.total_bits() == old.dtype().total_bits())
    return view_as(script, args, tensor, shape, dtype, layout);
  const std::int64_t last = old.shape().empty() ? -1 : old.shape().back().as_int().value_or(-1);
  const Wide bits = Wide{last} * old.dtype().total_bits();
  const bool inherits = old.layout() && args["layout"].is<None>();
  std::optional<Layout> inherited = inherits ? Layout::of(old) : std::nullopt;
  if (inherited) inherited = in_elements_of(dtype, old.dtype(), *inherited);
  if (last < 0 || bits % dtype.total_bits() != 0 || (inherits && !inherited)) {
    return error(Code::Type, "cannot view {} as {}", ir::describe(old), to_string(dtype))
        .help("its last extent must be a constant that holds whole elements, adjacent in memory");
  }
  shape.back() = bits / dtype.total_bits();
  if (inherited) layout = script.builder().layout(*inherited);
  return view_as(script, args, tensor, shape, dtype, layout);
}

/// `x.local()` is the thread's own registers of a fragment, in their order and with any gaps.
Result<Object> own_part(Evaluator& script, const Arguments& args) {
  const Var tensor = TRY(script.convert.tensor(args[0]));
  const std::optional<Layout> whole = Layout::of(tensor.tensor_type());
  if (!whole) return script.convert.mismatch(args[0], "a tensor of a constant shape and layout");
  std::optional<LayoutNode> layout;
  if (!args["layout"].is<None>()) layout = TRY(script.convert.layout(args["layout"]));
  Operands shape = TRY(script.convert.operands(args.rest));
  if (const std::optional<Layout> own = layout ? Layout::of(*layout) : std::nullopt; shape.empty())
    shape = {own ? own->size() : whole->span()};
  return view_as(script, args, tensor, shape, tensor.tensor_type().dtype(), layout);
}

/// Registers for what reducing a fragment along an axis gives. Each thread that has a part of a row
/// gets a copy of its result, or if `partial` a result of its own.
Result<Object> allocate_reduced(Evaluator& script, const Arguments& args) {
  const TensorType type = TRY(script.convert.tensor(args[0])).tensor_type();
  const std::optional<Layout> whole = Layout::of(type);
  std::vector<std::int64_t> shape = type.static_shape().value_or(std::vector<std::int64_t>());
  const auto dimensions = whole ? group_by_dimension(*whole, shape) : std::nullopt;
  if (!dimensions || type.scope() != MemoryScope::Local || !type.layout())
    return script.convert.mismatch(args[0], "a fragment, with digits of its own for each axis");
  const auto rank = std::ssize(shape);
  const std::int64_t given = args.has(1) ? TRY(script.convert.integer(args[1])) : -1;
  if (given < -rank || given >= rank)
    return script.convert.mismatch(args[1], fmt::format("an axis from {} to {}", -rank, rank - 1));
  const std::int64_t folded = (given + rank) % rank;
  const bool partial = args.has(3) && TRY(script.convert.truth(args[3]));

  Layout layout{.replica = whole->replica, .offset = whole->offset};
  layout.offset.erase(std::string(axis::kMemory));
  shape[folded] = 1;
  for (std::int64_t i = 0; i < rank; ++i) {
    for (const Layout::Iter& digit : (*dimensions)[i]) {
      if (i == folded && digit.axis == axis::kMemory) continue;
      (i != folded || partial ? layout.shard : layout.replica).push_back(digit);
      if (i == folded && partial) shape[folded] *= digit.extent;
    }
  }
  if (layout.shard.empty()) layout.shard.push_back({1, 1});
  std::int64_t registers = 1;
  for (std::size_t i = layout.shard.size(); i-- > 0;) {
    Layout::Iter& digit = layout.shard[i];
    if (digit.axis == axis::kMemory)
      digit.stride = std::exchange(registers, registers * digit.extent);
  }
  const DType dtype = args.has(2) ? TRY(script.convert.dtype(args[2])) : float32;
  Builder& out = script.builder_at(args.call.span);
  return bind_new(script, args,
                  out.tensor_type({shape.begin(), shape.end()}, dtype,
                                  {MemoryScope::Local, out.layout(layout)}));
}

Result<Object> pointer_to(Evaluator& script, const Arguments& args) {
  const Var tensor = TRY(script.convert.tensor(args[0]));
  const Operands indices = TRY(script.convert.numbers(items_of(args[1])));
  return Object(script.builder_at(args.call.span).address_of(tensor, indices));
}

/// Of an element, of the first element of a slice or a tensor, or of a tensor map.
Result<Object> address_of(Evaluator& script, const Arguments& args) {
  Expr place = TRY(script.convert.expr(args[0]));
  Builder& out = script.builder_at(args.call.span);
  if (place.type().is_opaque(opaque::kTensorMap))
    return Object(out.call(op::kTensorMapAddress, {place}));
  if (place.type().is<TensorType>()) place = out.region(place);
  if (const auto load = place.as<TensorLoad>()) {
    return Object(out.address_of(load->source(), load->indices().to_vector<Operand>()));
  }
  const auto region = place.as<TensorRegion>();
  if (!region) return script.convert.mismatch(args[0], "an element of a tensor");
  return Object(out.address_of(region->source(), region->begins().to_vector<Operand>()));
}

Result<Object> region(Evaluator& script, const Arguments& args) {
  const Var tensor = TRY(script.convert.tensor(args[0]));
  const Operands begins = TRY(script.convert.operands(args[1]));
  const Operands extents = TRY(script.convert.operands(args[2]));
  return Object(script.builder_at(args.call.span).region(tensor, begins, extents));
}

/// The pool's tensor has no size: compiling takes that from the views of it.
Result<Object> new_pool(Evaluator& script, const Arguments& args) {
  OpenFunction& function = *TRY(script.emitter.emitting("a pool", args.call.span));
  Builder& out = function.builder;
  const TensorOptions options{.scope = MemoryScope::SharedDyn, .alignment = kPoolAlignment};
  function.pools.push_back(
      {out.alloc(args.call.tensor_name(), out.tensor_type({0}, uint8, options))});
  return Object(Pool{function.pools.size() - 1});
}

Result<PoolState*> pool_of(Evaluator& script, const Arguments& args) {
  return &TRY(script.emitter.emitting("a pool", args.call.span))->pools[args[0].as<Pool>()->index];
}

/// What the hardware asks of a tile: a swizzle's period, TMA's 128 bytes, a wide load's 16.
std::int64_t natural_alignment(TensorType type, const Layout& layout) {
  const DType element = type.dtype();
  if (!type.layout())
    return element.bytes_for(layout.span()) >= 16 ? std::max(16, element.bytes()) : element.bytes();
  return std::max<std::int64_t>(128,
                                layout.swizzle ? element.bytes_for(layout.swizzle->period()) : 0);
}

Result<Object> pool_alloc(Evaluator& script, const Arguments& args) {
  PoolState& pool = *TRY(pool_of(script, args));
  const TensorType type = TRY(tensor_type(script, args, MemoryScope::SharedDyn));
  const std::optional<Layout> layout = Layout::of(type);
  const DType element = type.dtype();
  if (!layout || !fits(element.bytes_for(Wide{layout->span()}) + pool.cursor, int32) ||
      layout->span() < 0) {
    return error(Code::Type, "a pool's tensors need constant shapes, and less than 2 GiB in all")
        .help("inside a function, name a constant with T.meta_var(...)");
  }
  const std::int64_t wanted =
      args["align"].is<None>() ? natural_alignment(type, *layout) : type.data_alignment();
  const std::int64_t alignment = std::lcm(wanted, element.bytes());
  const std::int64_t start = (pool.cursor + alignment - 1) / alignment * alignment;
  pool.cursor = start + element.bytes_for(layout->span());
  return bind_view(script, args, type, script.builder().data(pool.tensor),
                   element.elements_in(start));
}

Result<Object> pool_move(Evaluator& script, const Arguments& args) {
  const std::int64_t offset = TRY(script.convert.integer(args[1]));
  if (offset < 0 || !fits(offset, int32))
    return script.convert.mismatch(args[1], "an offset in bytes");
  TRY(pool_of(script, args))->cursor = offset;
  return Object();
}

Result<Object> pool_commit(Evaluator& /*script*/, const Arguments& /*args*/) { return Object(); }

/// `A[i, a:b:2]` loads a vector, since a region has no steps.
Result<Object> stepped_load(Evaluator& script, Var tensor, Operands begins, Expr extent,
                            const Object& step, Span span) {
  const std::int64_t stride = TRY(script.convert.integer(step));
  const std::int64_t lanes = stride < 1 ? 0 : (extent.as_int().value_or(0) - 1) / stride + 1;
  if (lanes < 2 || lanes > kMaxLanes) {
    return error(Code::Type, "a slice with a step must pick a constant 2 to {} elements", kMaxLanes)
        .at(script.at(span));
  }
  Builder& out = script.builder_at(span);
  begins.back() = out.ramp(begins.back(), stride, static_cast<int>(lanes));
  return Object(out.load(tensor, begins));
}

}  // namespace

Result<Object> subscript_tensor(Evaluator& script, Var tensor, const Object& index, Span span) {
  const std::span<const Object> indices =
      index.is<Sequence>() ? items_of(index) : std::span(&index, 1);
  const List<Expr> shape = tensor.tensor_type().shape();
  if (indices.size() != shape.size()) {
    return error(Code::Type, "`{}` is {}, so it needs {} indices, not {}", tensor.name(),
                 ir::describe(tensor.type()), shape.size(), indices.size())
        .at(script.at(span));
  }
  Operands begins;
  Operands extents;
  std::size_t slices = 0;
  std::vector<std::int64_t> indexed;
  for (const Object& part : indices) {
    const Slice* slice = part.as<Slice>();
    if (slice == nullptr) {
      indexed.push_back(std::ssize(begins));
      begins.push_back(TRY(script.convert.number(part)));
      extents.emplace_back(1);
      continue;
    }
    ++slices;
    const Sequence bounds = slice->parts;
    const Operand end =
        bounds[1].is<None>() ? shape[begins.size()] : TRY(script.convert.number(bounds[1]));
    begins.push_back(bounds[0].is<None>() ? 0 : TRY(script.convert.number(bounds[0])));
    const Expr extent = script.builder_at(part.span).extent_between(begins.back(), end);
    extents.emplace_back(extent);
    if (bounds[2].is<None>()) continue;
    if (&part != &indices.back() || slices > 1) {
      return error(Code::Type, "a slice with a step must be the last index, and the only slice")
          .at(script.at(part.span));
    }
    return stepped_load(script, tensor, begins, extent, bounds[2], span);
  }
  Builder& out = script.builder_at(span);
  if (slices == 0) return Object(out.load(tensor, begins));
  const TensorRegion box = out.region(tensor, begins, extents);
  if (OpenFunction* function = script.emitter.open_function();
      function != nullptr && !indexed.empty())
    function->indexed_axes[box.id()] = std::move(indexed);
  return Object(box);
}

std::vector<Builtin> tensor_builtins() {
  using enum MemoryScope;
  return {
      {"T.alloc_buffer", "shape dtype? scope? align? layout?", allocate<Global>,
       "A new tensor, by default in global memory.", Gives::Tensor},
      {"T.alloc_local", "shape dtype? align? layout?", allocate<Local>,
       "A new tensor in each thread's registers. If its layout names threads, it is a fragment.",
       Gives::Tensor},
      {"T.alloc_shared", "shape dtype? align? layout?", allocate<Shared>,
       "A new tensor in shared memory.", Gives::Tensor},
      {"T.alloc_reduced", "fragment axis? dtype? partial?", allocate_reduced,
       "Registers for the reduction of a fragment along an axis, which broadcast back over it.",
       Gives::Tensor},
      {"T.alloc_scalar", "dtype? scope?", allocate_scalar<Local>,
       "A new mutable scalar, by default local."},
      {"T.local_scalar", "dtype?", allocate_scalar<Local>, "A new mutable scalar in a register."},
      {"T.shared_scalar", "dtype?", allocate_scalar<Shared>,
       "A new mutable scalar in shared memory."},
      {"T.decl_buffer", "shape dtype? data? elem_offset? scope? align? layout? allocated_addr?",
       declare,
       "A tensor over existing memory: at `data`, or in tensor memory at `allocated_addr`.",
       Gives::Tensor},
      {"T.decl_scalar", "dtype data elem_offset? scope?", declare_scalar,
       "A mutable scalar over existing memory."},
      {"T.address_of", "element", address_of,
       "A pointer to an element, or to the first element of a slice or a tensor.", Gives::Value},
      {"T.TensorRegion", "tensor begins extents", region,
       "A slice of a tensor, from its first indices and its extents.", Gives::Value},
      {"Tensor.view", "tensor * layout?", view,
       "The same memory with another shape or layout, or with another dtype.", Gives::Tensor},
      {"Tensor.local", "tensor * layout?", own_part,
       "This thread's own registers of a fragment, as a plain tensor.", Gives::Tensor},
      {"Tensor.ptr_to", "tensor indices", pointer_to, "A pointer to the element at these indices.",
       Gives::Value},
      {"T.SMEMPool", "", new_pool, "A pool of shared memory, which places its tensors in order.",
       Gives::Pool},
      {"Pool.alloc", "pool shape dtype? align? layout? swizzle?", pool_alloc,
       "The next tensor, aligned as its layout needs. `swizzle` is short for that "
       "`mma_shared_layout`.",
       Gives::Tensor},
      {"Pool.move_base_to", "pool offset", pool_move,
       "Places the next tensor at this offset in bytes, so that tensors can share memory.",
       Gives::Nothing},
      {"Pool.commit", "pool", pool_commit, "Does nothing. Apache TVM ends a pool so.",
       Gives::Nothing},
  };
}

}  // namespace flatir::ir::script
