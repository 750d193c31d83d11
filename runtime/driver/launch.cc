#include <flatir/runtime/driver/launch.h>

namespace flatir::runtime {

Result<> launch_kernel(CUfunction function, const Launch& launch,
                       const PackedParameters& parameters, const Stream& stream) {
  const auto narrow = [](std::int64_t extent) { return static_cast<unsigned>(extent); };
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes[count].id = id;
    return attributes[count++].value;
  };
  if (const auto& extents = launch.cluster) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {
        narrow((*extents)[0]), narrow((*extents)[1]), narrow((*extents)[2])};
  }
  if (launch.starts_early) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  const CUlaunchConfig config{narrow(launch.grid[0]),      narrow(launch.grid[1]),
                              narrow(launch.grid[2]),      narrow(launch.block[0]),
                              narrow(launch.block[1]),     narrow(launch.block[2]),
                              narrow(launch.shared_bytes), stream.handle(),
                              attributes.data(),           count};
  return call<&Driver::launch_kernel>(stream.driver(), "launch the kernel", &config, function,
                                      parameters.pointers(), nullptr);
}

}  // namespace flatir::runtime
