// CUB's device-wide algorithms behind C functions, for cub_run.py. As in CUB, a call with no scratch
// memory only says how much it needs.

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

struct MultipleOfThree {
  __device__ bool operator()(int value) const { return value % 3 == 0; }
};

struct Less {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

extern "C" {

int reduce_sum(void* scratch, size_t* bytes, int count, const int* in, int* sum) {
  return cub::DeviceReduce::Sum(scratch, *bytes, in, sum, count);
}

// A block publishes a 32-bit prefix in one word with its status.
int scan_int32(void* scratch, size_t* bytes, int count, const int* in, int* out) {
  return cub::DeviceScan::ExclusiveSum(scratch, *bytes, in, out, count);
}

// A 64-bit prefix and its status take a vector.
int scan_int64(void* scratch, size_t* bytes, int count, const long long* in, long long* out) {
  return cub::DeviceScan::InclusiveSum(scratch, *bytes, in, out, count);
}

int select_thirds(void* scratch, size_t* bytes, int count, const int* in, int* out, int* selected) {
  return cub::DeviceSelect::If(scratch, *bytes, in, out, selected, count, MultipleOfThree());
}

int radix_sort(void* scratch, size_t* bytes, int count, const int* keys, const int* values,
               int* sorted_keys, int* sorted_values) {
  return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted_keys, values, sorted_values,
                                         count);
}

int merge_sort(void* scratch, size_t* bytes, int count, int* keys, int* values) {
  return cub::DeviceMergeSort::StableSortPairs(scratch, *bytes, keys, values, count, Less());
}

// Up to 256 bins are counted in shared memory, and more in global memory.
int histogram(void* scratch, size_t* bytes, int count, const int* samples, int* counts, int bins) {
  return cub::DeviceHistogram::HistogramEven(scratch, *bytes, samples, counts, bins + 1, 0, bins,
                                             count);
}

}  // extern "C"
