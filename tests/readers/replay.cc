// Stands in for libFuzzer: gives the target each file of a folder.

#include <flatir/support/file.h>

#include <filesystem>

#include "target.h"

std::size_t LLVMFuzzerMutate(char*, std::size_t size, std::size_t) { return size; }

int main(int argc, char** argv) {
  using flatir::fuzz::require;
  require(argc == 2 && !std::filesystem::is_empty(argv[1]), "the argument is a folder of inputs");
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    const std::string file = entry.path();
    fmt::print(stderr, "{}\n", file);
    const flatir::Result<flatir::Bytes> input = flatir::read_file(file);
    require(input.has_value(), "the input can be read");
    LLVMFuzzerTestOneInput(input->view().data(), input->size());
  }
}
