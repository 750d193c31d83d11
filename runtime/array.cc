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

constexpr std::uint8_t kDLPackBool = 6;

/// NumPy's letter for the type. Those that it lacks are raw void items.
char npy_kind(DType dtype) {
  if (!dtype.has_arithmetic()) return 'V';
  switch (dtype.info().dlpack_code) {
    case kDLPackBool: return 'b';
    case kDLInt: return 'i';
    case kDLUInt: return 'u';
    case kDLFloat: return 'f';
    default: return 'V';
  }
}

template <class Test>
DType find_scalar(const Test& test) {
  for (const ir::ScalarInfo& scalar : ir::kScalars) {
    if (const DType dtype{scalar.kind, 1}; test(dtype)) return dtype;
  }
  return {};
}

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {dtype.info().dlpack_code, static_cast<std::uint8_t>(dtype.bits()), dtype.lanes};
}

DType from_dlpack(DLDataType dtype) {
  const DType scalar = find_scalar([&](DType candidate) {
    return candidate.info().dlpack_code == dtype.code && candidate.bits() == dtype.bits;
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
  array.size_ = ir::Layout::row_major(shape).size() * dtype.lanes;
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
    // ml_dtypes writes float8_e5m2 with a letter that `numpy.load` cannot read.
    const bool raw = file.kind == 'V' && !file.ordered_void;
    const char kind = !raw && dtype == ir::float8_e5m2 ? 'f' : npy_kind(dtype);
    return file.kind == kind && !dtype.is_packed() &&
           static_cast<std::size_t>(dtype.bytes()) == file.item_size;
  };
  const DType wanted = expected.element();
  DType dtype = expected && stored_as(wanted) ? wanted : find_scalar(stored_as);
  std::vector<std::int64_t> shape = file.shape;
  if (expected && !wanted.has_arithmetic() && dtype != wanted) {
    const std::int64_t bytes = shape.empty() ? 1 : shape.back();
    if (dtype != ir::uint8 || bytes % wanted.bytes() != 0) {
      return error(Code::Argument, "a file holds {} as uint8, with the last extent in bytes",
                   to_string(wanted))
          .help(wanted.is_packed() ? "put two elements in each byte, the first in its low bits"
                                   : "");
    }
    dtype = wanted;
    if (!shape.empty()) shape.back() = wanted.elements_in(bytes);
  }
  if (!dtype) {
    return error(Code::Argument, "flatir has no dtype for NumPy's '{}{}'", file.kind,
                 file.item_size);
  }
  if (expected.is_vector() && !shape.empty() && shape.back() == expected.lanes) {
    dtype = dtype.with_lanes(expected.lanes);
    shape.pop_back();
  }
  Array array = TRY(zeros(dtype, std::move(shape)));
  std::copy_n(reinterpret_cast<const std::byte*>(file.data.data()),
              std::min(array.bytes_, file.data.size()), array.data_.get());
  return array;
}

Result<Array> Array::from_npy(const NpyArray& file, DType expected, std::int64_t last_extent) {
  Array padded = TRY(from_npy(file, expected));
  std::vector<std::int64_t> shape = padded.shape_;
  if (!expected.is_packed() || last_extent % 2 == 0 || shape.empty() ||
      shape.back() != last_extent + 1)
    return padded;
  shape.back() = last_extent;
  Array array = TRY(zeros(expected, std::move(shape)));
  for (std::int64_t i = 0; i < array.size_; ++i) array.set(i, padded[i + (i / last_extent)]);
  return array;
}

Result<Array> Array::clone() const {
  Array copy = TRY(zeros(dtype_, shape_));
  std::ranges::copy(bytes(), copy.data_.get());
  return copy;
}

NpyArray Array::to_npy() const {
  const DType scalar = dtype_.element();
  NpyArray file{npy_kind(scalar), static_cast<std::size_t>(scalar.bytes()), shape_,
                Bytes(nullptr, {reinterpret_cast<const char*>(data_.get()), bytes_})};
  // As ml_dtypes writes them, so that they cannot be read back as float8_e5m2.
  file.ordered_void = file.kind == 'V' && scalar.bits() == 8 && scalar != ir::float8_e5m2;
  if (dtype_.is_vector()) file.shape.push_back(dtype_.lanes);
  if (!scalar.is_packed()) return file;

  file.kind = 'u';
  if (file.shape.empty()) return file;
  const std::int64_t row = std::exchange(file.shape.back(), scalar.bytes_for(file.shape.back()));
  if (row % 2 != 0) {
    std::string padded(size_ / row * file.shape.back(), '\0');
    for (std::int64_t i = 0; i < size_; ++i)
      write_value(reinterpret_cast<std::byte*>(padded.data()), i + (i / row), (*this)[i]);
    file.data = Bytes::copy_of(padded);
  }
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
  return read_value(data_.get(), position, dtype_.element());
}

void Array::set(std::int64_t position, ir::Value value) {
  write_value(data_.get(), position, cast(value, dtype_.element()));
}

std::vector<double> Array::to_doubles() const {
  std::vector<double> numbers(size());
  for (std::int64_t i = 0; i < size(); ++i) numbers[i] = (*this)[i].to_double();
  return numbers;
}

}  // namespace flatir::runtime
