#include <flatir/runtime/launch/reports.h>

namespace flatir::runtime {

Reports::Reports() {
  for (std::size_t number = kTrapping + 1; number < kCount; ++number) reports_[number].exits = 1;
}

Result<> Reports::map(const Driver& driver) {
  TRY(call<&Driver::host_register>(driver, "map host memory", this, sizeof *this,
                                   CU_MEMHOSTREGISTER_DEVICEMAP));
  return call<&Driver::host_get_device_pointer>(driver, "map host memory", &address_,
                                                reports_.data(), 0U);
}

std::size_t Reports::claim() {
  for (std::size_t number = kTrapping + 1; number < kCount; ++number) {
    if (!claimed_[number].test_and_set()) return number;
  }
  return kTrapping;
}

std::uint64_t Reports::collect(std::size_t number) {
  const std::uint64_t site = reports_[number].site;
  if (site != 0) reports_[number].site = 0;
  claimed_[number].clear();
  return site;
}

}  // namespace flatir::runtime
