#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/host/arguments.h>
#include <flatir/runtime/host/guard.h>
#include <flatir/runtime/host/numbers.h>

#include <algorithm>

namespace flatir::runtime {

using namespace ir;

namespace {

/// A tensor as its caller has it.
struct Given {
  Var param;
  Pointer data;
  std::vector<std::int64_t> shape;
  /// In elements, with one for each iter when the parameter has a strided layout.
  std::vector<std::int64_t> strides;

  [[nodiscard]] Layout layout() const {
    Layout strided = Layout::row_major(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      strided.shard[axis].stride = std::max<std::int64_t>(strides[axis], 0);
    return strided;
  }

  /// Whether any address depends on the axis's stride. If none does, libraries put arbitrary values
  /// there.
  [[nodiscard]] bool steps_along(std::size_t axis) const {
    return shape[axis] != 1 && std::ranges::count(shape, 0) == 0;
  }
};

/// Whether the layout is just one stride in memory for each dimension.
bool is_strided(TensorType type) {
  const auto tile = type.layout() ? type.layout().value().as<TileLayout>() : std::nullopt;
  return tile && tile->replica().empty() && tile->offset().empty() &&
         std::ranges::equal(tile->shard(), type.shape(), [](Iter iter, Expr extent) {
           return iter.axis() == axis::kMemory && same(iter.extent(), extent);
         });
}

std::vector<std::int64_t> strides_of(const Layout& layout) {
  std::vector<std::int64_t> strides(layout.shard.size());
  std::ranges::transform(layout.shard, strides.begin(), &Layout::Iter::stride);
  return strides;
}

/// Binds every symbol first, since an extent such as `2 * n` may come before the one that is `n`.
class Binder {
 public:
  explicit Binder(Frame& callee) : callee_(callee) {}

  void add(Given tensor) { tensors_.push_back(std::move(tensor)); }

  Result<> finish() {
    for (const Given& tensor : tensors_) {
      const TensorType type = tensor.param.tensor_type();
      for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        TRY(bind_symbol(type.shape()[axis], tensor.shape[axis], tensor.param));
      }
    }
    // A stride that no address depends on binds a symbol only if no other stride does.
    for (const bool meaningful : {true, false}) {
      for (const Given& tensor : tensors_) TRY(bind_strides(tensor, meaningful));
    }
    for (const Given& tensor : tensors_) TRY(bind_tensor(tensor));
    return check_overlap();
  }

 private:
  Result<> bind_symbol(Expr declared, std::int64_t value, Var param, bool compare = true) {
    const auto symbol = declared.as<Var>();
    if (!symbol) return {};
    if (!fits(value, symbol->dtype())) {
      return refuse(param, fmt::format("has `{}` = {}, which does not fit in {}", symbol->name(),
                                       value, to_string(symbol->dtype())));
    }
    const std::optional<Datum>& known = callee_[*symbol];
    if (!known) {
      callee_.set(*symbol, Value::from_integer(symbol->dtype(), value));
      sources_.emplace_back(*symbol, param);
    } else if (compare && known->number().integer() != value) {
      const auto source =
          std::ranges::find_if(sources_, [&](const auto& s) { return s.first.is(*symbol); });
      return refuse(param, fmt::format("has `{}` = {}, but `{}` gives {}", symbol->name(), value,
                                       (source == sources_.end() ? *symbol : source->second).name(),
                                       to_string(known->number())));
    }
    return {};
  }

  Result<> bind_strides(const Given& tensor, bool meaningful) {
    const TensorType type = tensor.param.tensor_type();
    const List<Iter> iters = type.layout() ? type.layout().value().tile().shard() : List<Iter>();
    if (iters.size() != tensor.strides.size()) return {};
    // The stride that would put this axis just outside the next.
    Wide packed = 1;
    for (std::size_t axis = iters.size(); axis-- > 0;) {
      const Expr declared = iters[axis].stride();
      Wide stride = tensor.strides[axis];
      if (!tensor.steps_along(axis) && (stride < packed || !fits(stride, declared.dtype())))
        stride = std::min(packed, max_of(declared.dtype()));
      if (tensor.steps_along(axis) == meaningful) {
        TRY(bind_symbol(declared, static_cast<std::int64_t>(stride), tensor.param,
                        /*compare=*/false));
      }
      packed = std::max<Wide>(stride * tensor.shape[axis], 1);
    }
    return {};
  }

  Result<> bind_tensor(const Given& given) {
    const TensorType type = given.param.tensor_type();
    TensorRef tensor = TRY(callee_.describe(type));
    if (tensor.shape != given.shape) {
      return refuse(given.param, fmt::format("has shape {}, but must have {}",
                                             shape_text(given.shape), shape_text(tensor.shape)));
    }
    const bool strided =
        tensor.layout && tensor.layout->shard.size() == given.strides.size() && is_strided(type);
    const std::vector<std::int64_t> wanted =
        strides_of(strided ? tensor.layout.value() : Layout::row_major(tensor.shape));
    for (std::size_t axis = 0; axis < given.strides.size(); ++axis) {
      if (!given.steps_along(axis) || given.strides[axis] == wanted[axis]) continue;
      return refuse(given.param, fmt::format("has strides {}, but must have {}",
                                             shape_text(given.strides), shape_text(wanted)))
          .help("pass a contiguous copy");
    }
    tensor.data = given.data;
    if (tensor.data.offset + tensor.bytes > tensor.data.memory->size) {
      return refuse(given.param,
                    fmt::format("has {} bytes, but its layout spans {}",
                                tensor.data.memory->size - tensor.data.offset, tensor.bytes));
    }
    callee_.set(given.param, std::make_shared<const TensorRef>(std::move(tensor)));
    return {};
  }

  /// A kernel's guard is run by its launch. A host function has one only if it was vectorized.
  [[nodiscard]] Result<> check_overlap() const {
    const Function& function = callee_.function();
    const auto tensors = std::ranges::count_if(function.params(), &Var::is_tensor);
    if (function.is_kernel() || std::ssize(tensors_) != tensors) return {};
    const std::optional<Function> guard = TRY(tensor_guard(function));
    if (!guard) return {};
    Fields arguments;
    for (const Given& tensor : tensors_) arguments.push_back(callee_[tensor.param].value());
    return check_tensors(guard, arguments);
  }

  static Diagnostic refuse(Var param, const std::string& problem) {
    return error(Code::Argument, "`{}` {}", param.name(), problem).at(param.location());
  }

  Frame& callee_;
  std::vector<Given> tensors_;
  /// Which parameter bound each symbol.
  std::vector<std::pair<Var, Var>> sources_;
};

Result<Value> convert_number(Var param, Value given) {
  const DType wanted = param.dtype();
  if (!wanted.is_scalar()) {
    return error(Code::Argument, "`{}` must be {}, not a number", param.name(),
                 describe(param.type()));
  }
  TRY(check_holds(wanted, given, param.name()));
  return cast(given, wanted);
}

std::optional<Memory::Kind> memory_kind(int dlpack_device) {
  switch (dlpack_device) {
    case kDLCPU: return Memory::Kind::Cpu;
    case kDLCUDA: return Memory::Kind::Device;
    case kDLCUDAHost: return Memory::Kind::Pinned;
    case kDLCUDAManaged: return Memory::Kind::Managed;
    default: return std::nullopt;
  }
}

/// Few libraries have the storage types, so a tensor of one may come as bytes: uint8, or pairs of
/// its own elements. This gives the shape and strides in elements, if the rows allow that.
bool recount_bytes(DType dtype, Given& given) {
  if (given.shape.empty()) return dtype.bytes() == 1;
  const std::size_t last = given.shape.size() - 1;
  if (given.steps_along(last) && given.strides[last] != 1) return false;
  const auto recount = [&](std::int64_t& bytes) {
    const Wide elements = dtype.elements_in(Wide{bytes});
    const bool exact = dtype.bytes_for(elements) == bytes && fits(elements, int64);
    bytes = static_cast<std::int64_t>(elements);
    return exact;
  };
  given.strides[last] = 1;
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (given.steps_along(axis) && !recount(given.strides[axis])) return false;
  }
  return recount(given.shape[last]);
}

Diagnostic mismatch(Var param, std::string_view has, std::string_view wanted) {
  return error(Code::Argument, "`{}` {}, but must {}", param.name(), has, wanted);
}

/// Its shape and strides count elements of `dtype`, for which the tensor may hold bytes.
Result<Given> borrow(Var param, const DLTensor& tensor, DType dtype) {
  const auto device = static_cast<int>(tensor.device.device_type);
  const std::optional<Memory::Kind> kind = memory_kind(device);
  if (!kind) {
    return mismatch(param, fmt::format("is on DLPack device type {}", device),
                    "be on cpu (1), cuda (2), cuda_host (3) or cuda_managed (13)");
  }
  Given given{.param = param, .shape = {tensor.shape, tensor.shape + std::max(tensor.ndim, 0)}};
  given.strides = strides_of(Layout::row_major(given.shape));
  if (tensor.strides != nullptr) given.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  if (from_dlpack(tensor.dtype) != dtype && !recount_bytes(dtype, given)) {
    return mismatch(
        param, "is given as bytes",
        fmt::format("then have contiguous rows of whole {} elements", to_string(dtype)));
  }
  const std::int64_t bytes = TRY(storage_bytes(dtype, given.shape, given.layout()));
  if (bytes != 0 && tensor.data == nullptr)
    return mismatch(param, "has a null pointer", "have elements");
  std::byte* start =
      bytes == 0 ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  given.data.memory = std::make_shared<Memory>(Memory{start, bytes, *kind});
  return given;
}

Result<Given> convert_tensor(Var param, const DLTensor& tensor) {
  if (!param.is_tensor()) return mismatch(param, "is a tensor", "be " + describe(param.type()));
  const TensorType type = param.tensor_type();
  const DType dtype = from_dlpack(tensor.dtype);
  const bool as_bytes = !type.dtype().has_arithmetic() && dtype.total_bits() == 8 &&
                        (dtype == uint8 || dtype.scalar == type.dtype().scalar);
  if (dtype != type.dtype() && !as_bytes) {
    return mismatch(param,
                    dtype ? "has dtype " + to_string(dtype) : "has a dtype that flatir lacks",
                    "have " + to_string(type.dtype()));
  }
  if (const std::span shape(tensor.shape, std::max(tensor.ndim, 0));
      shape.size() != type.shape().size()) {
    return mismatch(param, fmt::format("has rank {} and shape {}", tensor.ndim, shape_text(shape)),
                    fmt::format("have rank {}", type.shape().size()));
  }
  return borrow(param, tensor, type.dtype());
}

Result<Datum> convert_map(Var param, const MappedTensor& mapped) {
  if (!param.type().is_opaque(opaque::kTensorMap))
    return mismatch(param, "is a tensor map", "be " + describe(param.type()));
  const DType dtype = from_dlpack(mapped.dtype);
  if (!dtype) return mismatch(param, "has a dtype that flatir lacks", "have one that it knows");
  const Given given = TRY(borrow(param, mapped, dtype));
  const TensorRef tensor{given.data, dtype, given.shape, given.layout(), given.data.memory->size};
  return Datum(std::make_shared<TensorMap>(TensorMap{tensor, *mapped.options}));
}

}  // namespace

Result<> bind_arguments(Frame& callee, const Fields& arguments) {
  Binder binder(callee);
  const List<Var> params = callee.function().params();
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!params[i].is_tensor()) {
      callee.set(params[i], arguments[i]);
      continue;
    }
    const TensorRef& tensor = arguments[i].tensor();
    const bool strided = tensor.layout && is_strided(params[i].tensor_type());
    binder.add({params[i], tensor.data, tensor.shape,
                strided ? strides_of(*tensor.layout) : std::vector<std::int64_t>()});
  }
  return binder.finish();
}

Result<> bind_arguments(Frame& callee, std::span<const std::optional<Argument>> arguments) {
  const List<Var> params = callee.function().params();
  if (arguments.size() != params.size()) {
    return error(Code::Argument, "`{}` takes {} arguments, not {}", callee.function().name(),
                 params.size(), arguments.size());
  }
  Binder binder(callee);
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!arguments[i]) continue;
    Result<> bound = match(
        arguments[i].value(),
        [&](Value number) -> Result<> {
          callee.set(params[i], TRY(convert_number(params[i], number)));
          return {};
        },
        [&](const DLTensor& tensor) -> Result<> {
          binder.add(TRY(convert_tensor(params[i], tensor)));
          return {};
        },
        [&](const MappedTensor& mapped) -> Result<> {
          callee.set(params[i], TRY(convert_map(params[i], mapped)));
          return {};
        });
    if (!bound) return std::move(bound).error().or_at(params[i].location());
  }
  return binder.finish();
}

}  // namespace flatir::runtime
