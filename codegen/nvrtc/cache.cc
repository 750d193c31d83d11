// An entry is a checksum, then the PTX, the remarks and the cubin, with NULs between them. The
// checksum covers the key too, so an entry under the wrong name is as damaged as one with a wrong
// byte.

#include <flatir/codegen/nvrtc/cache.h>
#include <flatir/support/file.h>

#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <vector>

namespace flatir::codegen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".nvrtc";
/// Part of each key, since releases that lay their entries out differently may share a folder.
constexpr std::string_view kLayout = "2 ";
constexpr std::size_t kDigestSize = 32;

std::string digest(std::string_view bytes, std::uint64_t seed = 0) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string checksum(std::string_view key, std::string_view payload) {
  return digest(payload, XXH3_64bits(key.data(), key.size()));
}

}  // namespace

Result<DeviceCode> Cache::compile(const std::string& source, const NvrtcOptions& options) const {
  if (folder_.empty()) return compile_cuda(source, options);
  std::string key = std::string(kLayout) + TRY(nvrtc_identity(options.cuda_major));
  for (const std::string& flag : nvrtc_flags(options)) key += ' ' + flag;
  key += '\n' + source;
  if (std::optional<DeviceCode> known = find(key)) return *std::move(known);
  DeviceCode code = TRY(compile_cuda(source, options));
  store(key, code);
  return code;
}

std::string Cache::path_of(std::string_view key) const {
  return fmt::format("{}/{}{}", folder_, digest(key), kExtension);
}

std::optional<DeviceCode> Cache::find(std::string_view key) const {
  const std::string path = path_of(key);
  const Result<Bytes> file = read_file(path);
  if (!file || file->size() < kDigestSize) return std::nullopt;
  const std::string_view payload = file->view().substr(kDigestSize);
  const std::size_t ptx_end = payload.find('\0');
  const std::size_t remarks_end = payload.find('\0', ptx_end + 1);
  if (!file->view().starts_with(checksum(key, payload)) || remarks_end == std::string_view::npos)
    return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return DeviceCode{.ptx = std::string{payload.substr(0, ptx_end)},
                    .cubin = std::string{payload.substr(remarks_end + 1)},
                    .remarks = std::string{payload.substr(ptx_end + 1, remarks_end - ptx_end - 1)}};
}

void Cache::store(std::string_view key, const DeviceCode& code) const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  const std::string payload = code.ptx + '\0' + code.remarks + '\0' + code.cubin;
  if (write_file(path_of(key), checksum(key, payload) + payload)) evict();
}

void Cache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uintmax_t total = 0;
  std::error_code failed;
  for (fs::directory_iterator file(folder_, failed); !failed && file != fs::directory_iterator();
       file.increment(failed)) {
    // Only our own files, with the drafts that a killed process left. Another may remove any of
    // them.
    if (file->path().filename().string().find(kExtension) != kDigestSize) continue;
    std::error_code gone;
    Entry entry{file->last_write_time(gone), file->file_size(gone), file->path()};
    if (gone) continue;
    total += entry.bytes;
    entries.push_back(std::move(entry));
  }
  if (total <= max_bytes_) return;
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= max_bytes_) break;
    fs::remove(entry.path, failed);
    total -= entry.bytes;
  }
}

}  // namespace flatir::codegen
