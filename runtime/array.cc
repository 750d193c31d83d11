#include <flatir/runtime/array.h>
#include <flatir/runtime/host/memory.h>
#include <flatir/support/strings.h>

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace flatir::runtime {
namespace {

using ir::DType;
using ir::ScalarKind;

struct Spelling {
  /// Older DLPack headers lack the codes of bool and fp8.
  std::uint8_t dlpack_code;
  char npy_kind;
  /// What ml_dtypes writes instead, and `numpy.load` cannot read.
  std::optional<char> foreign_kind;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {6, 'b'},
    {kDLInt, 'i'},
    {kDLInt, 'i'},
    {kDLInt, 'i'},
    {kDLInt, 'i'},
    {kDLUInt, 'u'},
    {kDLUInt, 'u'},
    {kDLUInt, 'u'},
    {kDLUInt, 'u'},
    {kDLFloat, 'f'},
    {kDLBfloat, 'V'},
    {kDLFloat, 'f'},
    {kDLFloat, 'f'},
    {10, 'V'},
    {12, 'V', 'f'},
});

const Spelling& spelling(DType dtype) { return kSpellings[static_cast<std::size_t>(dtype.scalar)]; }

template <class Test>
DType find_scalar(const Test& test) {
  for (std::size_t i = 0; i < kSpellings.size(); ++i) {
    const DType dtype{static_cast<ScalarKind>(i), 1};
    if (test(dtype)) return dtype;
  }
  return {};
}

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {spelling(dtype).dlpack_code, static_cast<std::uint8_t>(dtype.bits()), dtype.lanes};
}

DType from_dlpack(DLDataType dtype) {
  const DType scalar = find_scalar([&](DType candidate) {
    return spelling(candidate).dlpack_code == dtype.code && candidate.bits() == dtype.bits;
  });
  return scalar ? scalar.with_lanes(dtype.lanes) : DType();
}

std::string shape_text(std::span<const std::int64_t> shape) {
  return fmt::format("({}{})", comma_list(shape), shape.size() == 1 ? "," : "");
}

void Array::Unmap::operator()(std::byte* start) const { ::munmap(start, size); }

Result<Array> Array::zeros(DType dtype, std::vector<std::int64_t> shape) {
  Array array;
  array.dtype_ = dtype;
  array.bytes_ = TRY(storage_bytes(dtype, shape, std::nullopt));
  const std::size_t mapped = std::max<std::size_t>(array.bytes_, 1);
  void* start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    return error(Code::Limit, "there is no memory for a {} tensor of shape {}", to_string(dtype),
                 shape_text(shape));
  }
  array.data_ = {static_cast<std::byte*>(start), {mapped}};
  array.shape_ = std::move(shape);
  return array;
}

Result<Array> Array::of(DType dtype, const std::vector<double>& numbers,
                        std::optional<std::vector<std::int64_t>> shape) {
  const auto count = static_cast<std::int64_t>(numbers.size());
  Array array = TRY(zeros(dtype, shape ? *std::move(shape) : std::vector{count / dtype.lanes}));
  if (array.size() != count) {
    return error(Code::Argument, "{} numbers do not fill the shape {}", count,
                 shape_text(array.shape_));
  }
  for (std::int64_t i = 0; i < count; ++i)
    array.set(i, ir::Value::from_double(dtype.element(), numbers[i]));
  return array;
}

Result<Array> Array::from_npy(const NpyArray& file, DType expected) {
  const auto stored_as = [&](DType dtype) {
    const bool raw = file.kind == 'V' && !file.ordered_void;
    const Spelling& known = spelling(dtype);
    return file.kind == (raw ? known.npy_kind : known.foreign_kind.value_or(known.npy_kind)) &&
           static_cast<std::size_t>(dtype.bytes()) == file.item_size;
  };
  DType dtype =
      expected && stored_as(expected.element()) ? expected.element() : find_scalar(stored_as);
  if (!dtype) {
    return error(Code::Argument, "flatir has no dtype for NumPy's '{}{}'", file.kind,
                 file.item_size);
  }
  std::vector<std::int64_t> shape = file.shape;
  if (expected.is_vector() && !shape.empty() && shape.back() == expected.lanes) {
    dtype = dtype.with_lanes(expected.lanes);
    shape.pop_back();
  }
  Array array = TRY(zeros(dtype, std::move(shape)));
  std::copy_n(reinterpret_cast<const std::byte*>(file.data.data()),
              std::min(array.bytes_, file.data.size()), array.data_.get());
  return array;
}

Result<Array> Array::clone() const {
  Array copy = TRY(zeros(dtype_, shape_));
  std::ranges::copy(bytes(), copy.data_.get());
  return copy;
}

NpyArray Array::to_npy() const {
  NpyArray file{spelling(dtype_).npy_kind, static_cast<std::size_t>(dtype_.element().bytes()),
                shape_, Bytes(nullptr, {reinterpret_cast<const char*>(data_.get()), bytes_})};
  // As ml_dtypes writes it, so that it cannot be read back as the other fp8.
  file.ordered_void = dtype_.element() == ir::float8_e4m3fn;
  if (dtype_.is_vector()) file.shape.push_back(dtype_.lanes);
  return file;
}

DLTensor Array::view() {
  return {.data = data_.get(),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(shape_.size()),
          .dtype = to_dlpack(dtype_),
          .shape = shape_.data()};
}

ir::Value Array::operator[](std::int64_t position) const {
  return read_value(data_.get() + (position * dtype_.element().bytes()), dtype_.element());
}

void Array::set(std::int64_t position, ir::Value value) {
  write_value(data_.get() + (position * dtype_.element().bytes()), cast(value, dtype_.element()));
}

std::vector<double> Array::to_doubles() const {
  std::vector<double> numbers(size());
  for (std::int64_t i = 0; i < size(); ++i) numbers[i] = (*this)[i].to_double();
  return numbers;
}

}  // namespace flatir::runtime
