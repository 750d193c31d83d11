#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/codegen/nvrtc/ptxas.h>
#include <flatir/support/subprocess.h>

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace flatir::codegen {
namespace {

/// The number in front of the first `unit`, as in "32 registers".
std::optional<int> amount_of(std::string_view unit, std::string_view text) {
  const std::size_t end = text.find(unit);
  if (end == std::string_view::npos) return std::nullopt;
  const std::size_t start = text.substr(0, end).find_last_not_of("0123456789") + 1;
  int amount = 0;
  if (std::from_chars(text.data() + start, text.data() + end, amount).ec != std::errc{})
    return std::nullopt;
  return amount;
}

/// The remarks from a function's heading on. The symbol of a device function is mangled.
std::string_view from_heading(std::string_view remarks, std::string_view function) {
  std::size_t heading = remarks.find(fmt::format("Function properties for {}\n", function));
  if (heading == std::string_view::npos)
    heading =
        remarks.find(fmt::format("Function properties for _Z{}{}", function.size(), function));
  return remarks.substr(std::min(heading, remarks.size()));
}

}  // namespace

int spilled_bytes_in(std::string_view remarks, std::string_view function) {
  return amount_of(" bytes spill stores", from_heading(remarks, function)).value_or(0);
}

Result<Footprint> footprint_in(std::string_view remarks, std::string_view kernel) {
  std::string_view own = from_heading(remarks, kernel);
  own = own.substr(0, own.find('\n', own.find(" registers")));
  const std::optional<int> registers = amount_of(" registers", own);
  const std::optional<int> frame = amount_of(" bytes stack frame", own);
  if (!registers || !frame) {
    return error(Code::Internal, "the assembler did not say what `{}` uses", kernel)
        .note(std::string(remarks));
  }
  return Footprint{*registers, amount_of(" bytes cumulative stack", own).value_or(*frame),
                   amount_of(" bytes smem", own).value_or(0)};
}

Result<std::string> assemble(std::string_view ptx, std::string_view arch) {
  const std::string beside_nvrtc = nvrtc_root(built_cuda_major()).value_or("") + "/bin/ptxas";
  const auto ptxas =
      TRY(Subprocess::start({::access(beside_nvrtc.c_str(), X_OK) == 0 ? beside_nvrtc : "ptxas",
                             "--verbose", fmt::format("-arch={}", arch), "-o", "/dev/null", "-"}));
  ptxas->send(ptx);
  if (ptxas->wait() == 0) return ptxas->take_output();
  return error(Code::Driver, "ptxas cannot assemble the PTX")
      .note(ptxas->take_output())
      .help("it is sought beside NVRTC and on the PATH; `pip install nvidia-cuda-nvcc` has it");
}

}  // namespace flatir::codegen
