#include <flatir/bench/kernels/cuda/workloads.h>

#include <nvrtc.h>

#include <algorithm>

namespace flatir::sim::workloads {

Result<std::string> compile(const std::string& folder, const std::string& source,
                            std::string_view arch, const std::vector<std::string>& definitions) {
  std::vector<std::string> options{"-lineinfo", "--fmad=false", "-I" + folder,
                                   fmt::format("-arch=compute_{}", arch.substr(3))};
  for (const std::string& definition : definitions) options.push_back("-D" + definition);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const bool compiled = nvrtcCompileProgram(program, static_cast<int>(pointers.size()),
                                            pointers.data()) == NVRTC_SUCCESS;
  std::size_t size = 1;
  compiled ? nvrtcGetPTXSize(program, &size) : nvrtcGetProgramLogSize(program, &size);
  std::string text(size, '\0');
  compiled ? nvrtcGetPTX(program, text.data()) : nvrtcGetProgramLog(program, text.data());
  nvrtcDestroyProgram(&program);
  text.pop_back();
  if (!compiled) return error(Code::Internal, "{}", text);
  return text;
}

std::string_view GemmKernel::arch() const {
  if (path == Path::Mma) return input == Input::E4M3 ? "sm_89" : "sm_80";
  return path == Path::Wgmma ? "sm_90a" : "sm_100a";
}

Result<std::string> GemmKernel::compile(const std::string& folder) const {
  const char* file = path == Path::Mma ? "mma" : path == Path::Wgmma ? "wgmma" : "tcgen05";
  const bool bfloat16 = input == Input::BFloat16;
  const bool fp8 = input == Input::E4M3;
  return workloads::compile(
      folder, fmt::format("#include \"gemm_{}.cu\"\n", file), arch(),
      {fmt::format("TYPE=\"{}\"", fp8        ? "e4m3"
                                  : bfloat16 ? "bf16"
                                             : "f16"),
       fmt::format("IS_BF16={:d}", bfloat16), fmt::format("IS_FP8={:d}", fp8),
       fmt::format("A_MN={:d}", a_mn_major), fmt::format("B_MN={:d}", b_mn_major),
       fixed ? "SPAN=128" : "SPAN=p.span", fixed ? "OMIT=0" : "OMIT=p.omit",
       fmt::format("BLOCKS={}", path == Path::Tcgen05Pair ? 2 : 1)});
}

PtxLaunch gemm_launch(const GemmKernel& kernel, std::string ptx, const Problem& problem,
                      Matrices& matrices) {
  const auto tiles = [](int extent, int tile) {
    return static_cast<std::uint32_t>((extent + tile - 1) / tile);
  };
  const auto wide = [](int extent) { return static_cast<std::uint64_t>(extent); };
  const auto operand = [&](std::size_t buffer, int rows, std::uint32_t tile_rows, bool mn_major) {
    const auto span = static_cast<std::uint32_t>(problem.span);
    // A tensor map cannot be empty. With K = 0 it is never used.
    const int k = std::max(problem.k, 8);
    return TensorMapArgument{
        .buffer = buffer,
        .type = "u16",
        .extents = mn_major ? std::vector{wide(rows), wide(k)} : std::vector{wide(k), wide(rows)},
        .box = {span / 2, mn_major ? 64 : tile_rows},
        .swizzle = span == 16 ? 0 : span};
  };
  matrices.d.assign(wide(problem.m) * wide(problem.n), -1);
  PtxLaunch launch{
      .ptx = std::move(ptx),
      .buffers = {bytes_of(matrices.a), bytes_of(matrices.b), bytes_of(matrices.c),
                  bytes_of(matrices.d)},
      .arguments = {Pointer{0}, Pointer{1}, Pointer{2}, Pointer{3}, Value::of(problem)}};
  if (kernel.path == Path::Mma) {
    launch.grid = {tiles(problem.m, 64), tiles(problem.n, 64)};
    launch.block = {128};
    launch.shared_bytes = 32 * 1024;
    return launch;
  }
  const bool is_pair = kernel.path == Path::Tcgen05Pair;
  const std::uint32_t rows =
      kernel.path == Path::Tcgen05 ? tiles(problem.m, 128) : 2 * tiles(problem.m, 256);
  launch.arguments[0] = operand(0, problem.m, 128, kernel.a_mn_major);
  launch.arguments[1] = operand(1, problem.n, is_pair ? 64 : 128, kernel.b_mn_major);
  if (kernel.path == Path::Wgmma) {
    launch.grid = {rows, tiles(problem.n, 128)};
    launch.block = {384};
    launch.shared_bytes = 129 * 1024;
    launch.arguments[3] = TensorMapArgument{.buffer = 3,
                                            .type = "f32",
                                            .extents = {wide(problem.n), wide(problem.m)},
                                            .box = {128, 64}};
  } else {
    launch.grid = {rows, tiles(problem.n, 256)};
    launch.block = {192};
    launch.shared_bytes = 65 * 1024;
  }
  return launch;
}

}  // namespace flatir::sim::workloads
