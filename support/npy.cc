#include <flatir/support/npy.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

namespace flatir {
namespace {

static_assert(std::endian::native == std::endian::little, "CUDA hosts are little-endian");

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
constexpr std::size_t kMaxRank = 64;

struct Header {
  NpyArray array;
  bool big_endian = false;
  bool fortran_order = false;
};

Diagnostic cut_off() { return error(Code::DamagedFile, "the .npy file is cut off"); }
Diagnostic malformed() { return error(Code::DamagedFile, "the .npy header is malformed"); }

/// Reads the Python literals that a header is made of.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool take(std::string_view word) {
    skip_space();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  Result<std::string_view> string() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) return malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Result<std::vector<std::int64_t>> shape() {
    if (!take("(")) return malformed();
    std::vector<std::int64_t> extents;
    while (!take(")")) {
      std::int64_t extent = 0;
      const auto [end, failure] = std::from_chars(rest_.begin(), rest_.end(), extent);
      if (failure != std::errc{} || extent < 0 || extents.size() == kMaxRank) return malformed();
      rest_.remove_prefix(end - rest_.begin());
      extents.push_back(extent);
      take("L");  // Python 2 marked its long integers.
      take(",");
    }
    return extents;
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

Result<> parse_descriptor(std::string_view descriptor, Header& header) {
  std::string_view rest = descriptor;
  header.big_endian = rest.starts_with('>');
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  if (rest.starts_with('O')) {
    return error(Code::DamagedFile, "the .npy file holds pickled Python objects")
        .help("save an array of numbers");
  }
  NpyArray& array = header.array;
  if (rest.find_first_of("biufV") == 0) {
    array.kind = rest.front();
    array.ordered_void = array.kind == 'V' && descriptor.find_first_of("<>") == 0;
    const auto [end, failure] = std::from_chars(rest.begin() + 1, rest.end(), array.item_size);
    if (failure == std::errc{} && end == rest.end() &&
        array.item_size <= (array.kind == 'V' ? 16 : 8) && std::has_single_bit(array.item_size)) {
      return {};
    }
  }
  return error(Code::DamagedFile, "the .npy element type '{}' is not supported", descriptor)
      .help("use booleans, integers or floats of up to 64 bits");
}

Result<Header> parse_header(std::string_view text) {
  Literals in(text);
  Header header;
  bool has_descriptor = false;
  bool has_shape = false;
  if (!in.take("{")) return malformed();
  while (!in.take("}")) {
    const std::string_view key = TRY(in.string());
    if (!in.take(":")) return malformed();
    if (key == "descr") {
      if (in.take("[")) return error(Code::DamagedFile, "the .npy file holds records, not numbers");
      TRY(parse_descriptor(TRY(in.string()), header));
      has_descriptor = true;
    } else if (key == "shape") {
      header.array.shape = TRY(in.shape());
      has_shape = true;
    } else if (key == "fortran_order") {
      header.fortran_order = in.take("True");
      if (!header.fortran_order && !in.take("False")) return malformed();
    } else {
      return malformed();
    }
    in.take(",");
  }
  if (!has_descriptor || !has_shape) return malformed();
  return header;
}

std::optional<std::size_t> size_in_bytes(const NpyArray& array) {
  if (std::ranges::count(array.shape, 0) != 0) return 0;
  std::size_t size = array.item_size;
  for (const std::int64_t extent : array.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) return std::nullopt;
  }
  return size;
}

std::string to_c_order(const NpyArray& array) {
  const std::size_t rank = array.shape.size();
  std::vector<std::size_t> stride(rank, array.item_size);
  for (std::size_t axis = 1; axis < rank; ++axis) {
    stride[axis] = stride[axis - 1] * array.shape[axis - 1];
  }
  std::string out;
  out.reserve(array.data.size());
  std::vector<std::int64_t> index(rank);
  for (std::size_t source = 0; out.size() < array.data.size();) {
    out += array.data.view().substr(source, array.item_size);
    for (std::size_t axis = rank; axis-- > 0;) {
      source += stride[axis];
      if (++index[axis] < array.shape[axis]) break;
      source -= stride[axis] * std::exchange(index[axis], 0);
    }
  }
  return out;
}

std::string swap_bytes(const NpyArray& array) {
  std::string out(array.data.view());
  for (auto item = out.begin(); item != out.end(); item += array.item_size) {
    std::reverse(item, item + array.item_size);
  }
  return out;
}

}  // namespace

Result<NpyArray> parse_npy(const Bytes& file) {
  const std::string_view bytes = file.view();
  if (!bytes.starts_with(kMagic)) {
    Diagnostic failure = error(Code::DamagedFile, "this is not a .npy file");
    if (bytes.starts_with("PK")) failure.hint = "save one array with numpy.save, not numpy.savez";
    return failure;
  }
  const std::size_t length_at = kMagic.size() + 2;
  if (bytes.size() < length_at + 4) return cut_off();
  const int version = file.data()[kMagic.size()];
  if (version < 1 || version > 3) {
    return error(Code::DamagedFile, ".npy version {} is unknown; 1 to 3 are read", version);
  }
  const std::size_t header_at = length_at + (version == 1 ? 2 : 4);
  std::size_t header_size = 0;
  for (std::size_t at = header_at; at-- > length_at;) {
    header_size = header_size << 8 | file.data()[at];
  }
  const std::size_t data_at = header_at + header_size;
  if (bytes.size() < data_at) return cut_off();

  Header header = TRY(parse_header(bytes.substr(header_at, header_size)));
  NpyArray array = std::move(header.array);
  const std::optional<std::size_t> size = size_in_bytes(array);
  if (!size) return malformed();
  if (bytes.size() - data_at < *size) {
    return cut_off().note(fmt::format("its shape needs {} bytes of data, and {} are there", *size,
                                      bytes.size() - data_at));
  }
  array.data = file.slice(data_at, *size);
  if (header.fortran_order) array.data = Bytes::copy_of(to_c_order(array));
  if (header.big_endian) array.data = Bytes::copy_of(swap_bytes(array));
  if (reinterpret_cast<std::uintptr_t>(array.data.data()) % array.item_size != 0) {
    array.data = Bytes::copy_of(array.data.view());
  }
  return array;
}

Result<NpyArray> read_npy(const std::string& path) {
  Result<NpyArray> array = parse_npy(TRY(read_file(path)));
  if (!array) array.error().message.insert(0, path + ": ");
  return array;
}

std::string serialize_npy(const NpyArray& array) {
  const bool ordered = array.kind == 'V' ? array.ordered_void : array.item_size > 1;
  const char order = ordered ? '<' : '|';
  std::string header = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", order, array.kind,
      array.item_size, fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  const std::size_t used = kMagic.size() + 4 + header.size() + 1;
  header.append(-used % kHeaderAlignment, ' ');
  header += '\n';

  std::string out(kMagic);
  out += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  out += header;
  out += array.data.view();
  return out;
}

}  // namespace flatir
