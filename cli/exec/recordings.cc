#include <flatir/cli/exec/recordings.h>
#include <flatir/support/file.h>
#include <flatir/support/strings.h>

#include <filesystem>

namespace flatir::cli {
namespace {

/// An argument such as a step number makes every launch of a loop differ.
constexpr std::size_t kMaxCasesOfKernel = 16;

}  // namespace

Result<Recordings> Recordings::open(const std::string& folder, std::uint64_t max_bytes) {
  std::error_code failure;
  std::filesystem::create_directories(folder + "/_data", failure);
  if (failure) return error(Code::Io, "cannot make {}: {}", folder, failure.message());
  return Recordings(folder, max_bytes);
}

Result<> Recordings::add(const sim::exec::Recording& recording) {
  if (!offered_.insert(recording.case_file.path).second) return {};
  const auto exists = [&](const std::string& path) {
    std::error_code missing;
    return std::filesystem::exists(folder_ + '/' + path, missing);
  };
  std::map<std::string, std::string_view> files;
  std::uint64_t bytes = recording.case_file.bytes.size();
  for (const auto& [path, contents] : recording.data) {
    if (!exists(path) && files.emplace(path, contents).second) bytes += contents.size();
  }

  std::size_t& cases = cases_by_kernel_[{recording.kernel, recording.has_failed}];
  const std::string reason =
      exists(recording.case_file.path) ? "the folder has their cases already"
      : cases == kMaxCasesOfKernel
          ? fmt::format("a kernel gets at most {} cases", kMaxCasesOfKernel)
      : recording.data.empty() || written_bytes_ + bytes > max_bytes_
          ? fmt::format("they would pass the --record-limit of {} MiB", max_bytes_ >> 20)
          : "";
  if (!reason.empty()) {
    left_out_[reason].insert(recording.kernel);
    return {};
  }
  for (const auto& [path, contents] : files) TRY(write_file(folder_ + '/' + path, contents));
  TRY(write_file(folder_ + '/' + recording.case_file.path, recording.case_file.bytes));
  written_bytes_ += bytes;
  ++cases;
  return {};
}

std::vector<std::string> Recordings::summary() const {
  std::size_t cases = 0;
  for (const auto& [kernel, count] : cases_by_kernel_) cases += count;
  std::vector<std::string> lines{fmt::format(
      "recorded {} case{} in {} ({:.1f} MiB); their references are only what the "
      "simulator computed",
      cases, cases == 1 ? "" : "s", folder_, static_cast<double>(written_bytes_) / (1 << 20))};
  for (const auto& [reason, kernels] : left_out_) {
    lines.push_back(fmt::format("left out {} of the launches of {}, because {}", kernels.size(),
                                comma_list(std::set(kernels.begin(), kernels.end()), in_backticks),
                                reason));
  }
  return lines;
}

}  // namespace flatir::cli
