#include <flatir/codegen/cuda/helpers.h>

#include <array>

namespace flatir::codegen {
namespace {

constexpr auto kHelperDefinitions = std::to_array<Definition>({
    // A snippet can include no header, and so would lack these.
    {"int32_t", "using int32_t = int;\n"},
    {"uint", "using uint = unsigned;\n"},

    {"tensor_memory_address", R"(
// The lane is in the upper half and the column in the lower, and each wraps by itself.
__device__ __forceinline__ uint32_t tensor_memory_address(uint32_t start, uint32_t lanes, uint32_t columns) {
  return ((start >> 16) + lanes) << 16 | ((start + columns) & 0xFFFF);
}
)"},
    {"pack_floats", R"(
__device__ __forceinline__ uint64_t pack_floats(float low, float high) {
  uint64_t pair;
  asm("mov.b64 %0, {%1, %2};" : "=l"(pair) : "f"(low), "f"(high));
  return pair;
}
)"},
    {"count_ones", R"(
template <class T>
__device__ __forceinline__ T count_ones(T x) {
  return T(sizeof x == 8 ? __popcll(x) : __popc(uint32_t(x) << (32 - 8 * sizeof x) % 32));
}
)"},
    {"wait_for_parity", R"(
template <bool AcrossCluster>
__device__ __forceinline__ void wait_for_parity(uint32_t bar, uint32_t parity) {
  if (AcrossCluster) {
    asm volatile("{\n.reg .pred done;\nretry:\n"
                 "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra retry;\n}" : : "r"(bar), "r"(parity) : "memory");
  } else {
    asm volatile("{\n.reg .pred done;\nretry:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra retry;\n}" : : "r"(bar), "r"(parity) : "memory");
  }
}
template <bool AcrossCluster>
__device__ __forceinline__ void wait_for_parity(const void* bar, uint32_t parity) {
  wait_for_parity<AcrossCluster>(shared_address(bar), parity);
}
)"},
    {"load_read_only", R"(
template <int Bytes>
__device__ __forceinline__ uint64_t load_read_only(const void* address) {
  if constexpr (Bytes == 1) return __ldg(static_cast<const unsigned char*>(address));
  else if constexpr (Bytes == 2) return __ldg(static_cast<const unsigned short*>(address));
  else if constexpr (Bytes == 4) return __ldg(static_cast<const unsigned*>(address));
  else return __ldg(static_cast<const unsigned long long*>(address));
}
)"},
    {"atomic_add", R"(
template <class T>
__device__ __forceinline__ T atomic_add(void* word, T value) {
  if constexpr (sizeof(T) == 8 && T(0.5) == 0) return atomicAdd(static_cast<unsigned long long*>(word), value);
  else return atomicAdd(static_cast<T*>(word), value);
}
)"},
    {"atomic_cas", R"(
template <class T>
__device__ __forceinline__ T atomic_cas(void* word, T expected, T value) {
  using Wide = unsigned long long;
  if constexpr (sizeof(T) == 8) return bit_cast<T>(atomicCAS(static_cast<Wide*>(word), bit_cast<Wide>(expected), bit_cast<Wide>(value)));
  else return bit_cast<T>(atomicCAS(static_cast<int*>(word), bit_cast<int>(expected), bit_cast<int>(value)));
}
)"},
});

}  // namespace

std::span<const Definition> helper_definitions() { return kHelperDefinitions; }

}  // namespace flatir::codegen
