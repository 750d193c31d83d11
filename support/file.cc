#include <flatir/support/descriptor.h>
#include <flatir/support/file.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <vector>

namespace flatir {
namespace {

/// A stream may never end. Regular files are mapped, and have no such limit.
constexpr std::size_t kMaxStreamBytes = std::size_t{1} << 31;

Diagnostic io_error(std::string_view action, std::string_view path) {
  return error(Code::Io, "cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

Result<Bytes> read_stream(int descriptor, std::string_view name) {
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (true) {
    const ssize_t count = ::read(descriptor, chunk.data(), chunk.size());
    if (count == 0) return Bytes::copy_of(text);
    if (count > 0) {
      if (text.size() + count > kMaxStreamBytes)
        return error(Code::Limit, "{} is longer than the limit of 2 GiB for a pipe or a device",
                     name);
      text.append(chunk.data(), count);
    } else if (errno != EINTR) {
      return io_error("read", name);
    }
  }
}

Result<> write_stream(int descriptor, std::string_view name, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t count = ::write(descriptor, contents.data(), contents.size());
    if (count >= 0) {
      contents.remove_prefix(count);
    } else if (errno != EINTR) {
      return io_error("write", name);
    }
  }
  return {};
}

}  // namespace

Bytes Bytes::copy_of(std::string_view text) {
  auto storage =
      std::make_shared<std::vector<std::max_align_t>>((text.size() / sizeof(std::max_align_t)) + 1);
  char* data = reinterpret_cast<char*>(storage->data());
  text.copy(data, text.size());
  return {std::move(storage), {data, text.size()}};
}

Result<Bytes> read_file(const std::string& path) {
  if (path == "-") return read_stream(STDIN_FILENO, "standard input");
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.number(), &status) != 0) return io_error("read", path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(file.number(), path);

  const auto size = static_cast<std::size_t>(status.st_size);
  void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (mapping == MAP_FAILED) return read_stream(file.number(), path);
  return Bytes(std::shared_ptr<void>(mapping, [size](void* start) { ::munmap(start, size); }),
               {static_cast<const char*>(mapping), size});
}

Result<> write_file(const std::string& path, std::string_view contents) {
  if (path == "-") return write_stream(STDOUT_FILENO, "standard output", contents);

  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!device) return io_error("write", path);
    return write_stream(device.number(), path, contents);
  }

  // Renaming onto a symbolic link would replace the link instead of its file.
  std::error_code unresolved;
  const std::string resolved = std::filesystem::canonical(path, unresolved);
  const std::string& target = unresolved ? path : resolved;
  const std::string draft = fmt::format("{}.{}.tmp", target, ::gettid());

  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return io_error("write", path);
  if (exists) ::fchmod(file.number(), old.st_mode & 07777);
  Result<> written = write_stream(file.number(), path, contents);
  if (written && (!file.close() || ::rename(draft.c_str(), target.c_str()) != 0)) {
    written = io_error("write", path);
  }
  if (!written) ::unlink(draft.c_str());
  return written;
}

}  // namespace flatir
