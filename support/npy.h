#pragma once

#include <flatir/support/file.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace flatir {

/// The contents of a NumPy `.npy` file, in this machine's byte order and in C order.
struct NpyArray {
  /// NumPy's letter: 'b'ool, 'i'nt, 'u'nsigned, 'f'loat, or 'V'oid. NumPy has no bfloat16 or fp8,
  /// so those travel as void items of two bytes and one. ml_dtypes saves float8_e5m2 as 'f' of one.
  char kind = 'f';
  std::size_t item_size = 4;
  std::vector<std::int64_t> shape;
  Bytes data;
  /// Whether void items state a byte order, as in '<V1'. Those of ml_dtypes do; raw bytes do not.
  bool ordered_void = false;
};

/// Reads any header version, either byte order, and C or Fortran order. The array shares the
/// file's bytes unless they have to be rearranged.
Result<NpyArray> parse_npy(const Bytes& file);

/// `read_file` and `parse_npy`, with the path in any error.
Result<NpyArray> read_npy(const std::string& path);

/// A version 1.0 file, which every NumPy reads.
[[nodiscard]] std::string serialize_npy(const NpyArray& array);

}  // namespace flatir
