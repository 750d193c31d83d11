#include <flatir/support/npy.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace flatir;
  const Result<NpyArray> array = parse_npy(Bytes(nullptr, {data, size}));
  if (!fuzz::accepted(array)) return 0;
  const Result<NpyArray> copy = parse_npy(Bytes::copy_of(serialize_npy(*array)));
  fuzz::require(copy && copy->kind == array->kind && copy->item_size == array->item_size &&
                    copy->shape == array->shape && copy->data.view() == array->data.view(),
                "an array that was read can be saved and read again");
  return 0;
}
