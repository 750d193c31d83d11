#pragma once

#include <flatir/support/result.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace flatir::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// The value of a result. An error fails the test, by an exception that GoogleTest reports.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(render(result.error()));
  return *std::move(result);
}

/// The rendered error of a result, or "no error".
template <class T>
std::string failure(const Result<T>& result) {
  return result ? "no error" : render(result.error());
}

/// A path in the checkout. The environment variable FLATIR_SOURCE_DIR moves it.
std::string source_path(std::string_view relative);

/// A path under FLATIR_EXTERNAL_DATA, from the environment or else the build, if that is set.
std::optional<std::string> external_path(std::string_view relative);

/// A folder that is removed with its contents at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const;
  /// Writes a file into the folder, and returns its path.
  std::string write(std::string_view name, std::string_view contents);

 private:
  std::string path_;
};

}  // namespace flatir::testing
