#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <cstdlib>
#include <filesystem>

namespace flatir::testing {
namespace {

std::string_view setting(const char* variable, const char* built_in) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : built_in;
}

}  // namespace

std::string source_path(std::string_view relative) {
  return fmt::format("{}/{}", setting("FLATIR_SOURCE_DIR", FLATIR_SOURCE_DIR), relative);
}

std::optional<std::string> external_path(std::string_view relative) {
  const std::string_view root = setting("FLATIR_EXTERNAL_DATA", FLATIR_EXTERNAL_DATA);
  if (root.empty()) return std::nullopt;
  return fmt::format("{}/{}", root, relative);
}

ScratchFolder::ScratchFolder() : path_(std::filesystem::temp_directory_path() / "flatir-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::operator/(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string ScratchFolder::write(std::string_view name, std::string_view contents) {
  std::string path = *this / name;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  must(write_file(path, contents));
  return path;
}

}  // namespace flatir::testing
