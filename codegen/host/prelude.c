#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The code below is written for any script, so parts of it have no use for this one.
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Woverlength-strings"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wtautological-compare"
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#pragma clang diagnostic ignored "-Wparentheses-equality"
#else
#pragma GCC diagnostic ignored "-Wclobbered"
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#endif

// ---- Faults ----

// The call that this thread is making. A fault jumps straight back to the exported function.
static __thread struct {
  jmp_buf exit;
  CUstream stream;
  CUresult status;
  struct fl_gpu* gpu;
  struct fl_memory* newest_allocation;
  // What a message starts with: the script's line, and the tensor that is being checked.
  const char* line;
  const char* subject;
  char message[1024];
} fl_call;

__attribute__((noreturn, cold, format(printf, 2, 3))) static void fl_stop(CUresult status,
                                                                          const char* format, ...) {
  const int used = snprintf(fl_call.message, sizeof fl_call.message, "%.300s%.300s", fl_call.line,
                            fl_call.subject);
  va_list values;
  va_start(values, format);
  vsnprintf(fl_call.message + used, sizeof fl_call.message - (size_t)used, format, values);
  va_end(values);
  fl_call.status = status;
  longjmp(fl_call.exit, 1);
}

#define FL_REFUSE(...) fl_stop(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__)
#define FL_FAULT(at, ...) (fl_call.line = (at), FL_REFUSE(__VA_ARGS__))

static inline void fl_try(CUresult status, const char* action) {
  const char* name = "an unknown error";
  if (status == CUDA_SUCCESS) return;
  cuGetErrorName(status, &name);
  fl_stop(status, "cannot %s: %s", action, name);
}

// ---- Numbers ----

// A signed integer of any width is computed in 64 bits, and must then fit in its own.
static inline int64_t fl_fit(bool overflowed, const int64_t* value, int bits, const char* at) {
  const int64_t sign = *value >> (bits - 1);
  if (overflowed || (sign != 0 && sign != -1)) FL_FAULT(at, "this overflows int%d", bits);
  return *value;
}

#define FL_CHECKED(name)                                                            \
  static inline int64_t fl_##name(int64_t a, int64_t b, int bits, const char* at) { \
    int64_t result;                                                                 \
    return fl_fit(__builtin_##name##_overflow(a, b, &result), &result, bits, at);   \
  }
FL_CHECKED(add)
FL_CHECKED(sub)
FL_CHECKED(mul)

static inline uint64_t fl_divisor(uint64_t b, const char* at) {
  if (b == 0) FL_FAULT(at, "this divides by zero");
  return b;
}
static inline int64_t fl_trunc_div(int64_t a, int64_t b, int bits, const char* at) {
  fl_divisor((uint64_t)b, at);
  return b == -1 ? fl_sub(0, a, bits, at) : a / b;
}
static inline int64_t fl_trunc_mod(int64_t a, int64_t b, int bits, const char* at) {
  fl_divisor((uint64_t)b, at);
  return b == -1 ? 0 : a % b;
}
static inline int64_t fl_floor_div(int64_t a, int64_t b, int bits, const char* at) {
  const int64_t rest = fl_trunc_mod(a, b, bits, at);
  return fl_trunc_div(a, b, bits, at) - (rest != 0 && (a < 0) != (b < 0));
}
static inline int64_t fl_ceil_div(int64_t a, int64_t b, int bits, const char* at) {
  const int64_t rest = fl_trunc_mod(a, b, bits, at);
  return fl_trunc_div(a, b, bits, at) + (rest != 0 && (a < 0) == (b < 0));
}
static inline int64_t fl_floor_mod(int64_t a, int64_t b, int bits, const char* at) {
  const int64_t rest = fl_trunc_mod(a, b, bits, at);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
static inline int64_t fl_abs(int64_t a, int bits, const char* at) {
  return a < 0 ? fl_sub(0, a, bits, at) : a;
}
static inline int fl_shift(uint64_t count, int bits, const char* at) {
  if (count >= (uint64_t)bits) FL_FAULT(at, "this shift is out of range for %d bits", bits);
  return (int)count;
}

static inline uint64_t fl_ceil_div_unsigned(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }
static inline int64_t fl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fl_max(int64_t a, int64_t b) { return a < b ? b : a; }
static inline uint64_t fl_min_unsigned(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t fl_max_unsigned(uint64_t a, uint64_t b) { return a < b ? b : a; }

// These two skip NaN, and put -0.0 below 0.0.
static inline double fl_min_float(double a, double b) {
  return isnan(a) ? b : isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
}
static inline double fl_max_float(double a, double b) { return -fl_min_float(-a, -b); }

// Going through memory keeps the compiler from fusing a product with a sum.
static inline float fl_round_float(double exact) {
  const volatile float rounded = (float)exact;
  return rounded;
}
static inline double fl_round_double(double result) {
  const volatile double rounded = result;
  return rounded;
}
static inline double fl_rsqrt(double x) { return 1 / sqrt(x); }

// These two truncate and saturate, and NaN gives 0.
static inline int64_t fl_to_signed(double x, int64_t most) {
  return isnan(x)                   ? 0
         : x >= (double)most        ? most
         : x <= (double)(-most - 1) ? -most - 1
                                    : (int64_t)x;
}
static inline uint64_t fl_to_unsigned(double x, uint64_t most) {
  return x >= (double)most ? most : x > 0 ? (uint64_t)x : 0;
}

#define FL_BIT_CAST(To, From, value) \
  ((union {                          \
     From from;                      \
     To to;                          \
   }){value}                         \
       .to)

// Stops at `end`, where adding the step could overflow.
static inline uint64_t fl_next(uint64_t index, uint64_t step, uint64_t end) {
  return end - index > step ? index + step : end;
}

// ---- Shapes and layouts ----

#define FL_ADDRESS_SPACE (INT64_C(1) << 47)

static inline int64_t fl_clamped_product(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? FL_ADDRESS_SPACE * 2
                                                : fl_min(product, FL_ADDRESS_SPACE * 2);
}

static inline int64_t fl_elements(const char* name, int rank, const int64_t* shape) {
  int64_t elements = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0)
      FL_REFUSE("axis %d of `%s` has the negative extent %ld", axis, name, shape[axis]);
    elements = fl_clamped_product(elements, shape[axis]);
  }
  return elements;
}

struct fl_layout {
  int count;
  const int64_t* extents;
  // 0 for an iter that is not in memory.
  const int64_t* strides;
  int64_t first;
  // A swizzle takes the bits of `mask` from `distance` bits higher, and moves chunks within `row`.
  int64_t mask;
  int distance;
  int64_t row;
};

static inline int64_t fl_span(const char* name, int64_t elements, struct fl_layout layout) {
  int64_t last = layout.first;
  bool fits = last >= 0 && fl_elements(name, layout.count, layout.extents) == elements;
  for (int i = 0; i < layout.count && fits; ++i) {
    fits = layout.strides[i] >= 0;
    if (elements != 0) last += fl_clamped_product(layout.extents[i] - 1, layout.strides[i]);
  }
  if (!fits) FL_REFUSE("the layout of `%s` has a negative number, or does not fit its shape", name);
  return elements == 0 ? 0 : (last | layout.row) + 1;
}

static inline int64_t fl_locate(int64_t position, struct fl_layout layout) {
  int64_t place = layout.first;
  for (int i = layout.count; i-- > 0 && position != 0; position /= layout.extents[i])
    place += position % layout.extents[i] * layout.strides[i];
  return place ^ (place >> layout.distance & layout.mask);
}

static inline int64_t fl_bytes(const char* name, int64_t elements, int bits) {
  if (elements >= FL_ADDRESS_SPACE * 8 / bits || elements >= FL_ADDRESS_SPACE * 2)
    FL_REFUSE("`%s` is too large", name);
  return (elements * bits + 7) / 8;
}

static inline int64_t fl_index(int64_t index, int64_t extent, const char* name, const char* at) {
  if (index < 0 || index >= extent)
    FL_FAULT(at, "index %ld is outside an axis of `%s` whose extent is %ld", index, name, extent);
  return index;
}

// ---- The stream ----

static inline bool fl_is_capturing(void) {
  CUstreamCaptureStatus status;
  fl_try(cuStreamIsCapturing(fl_call.stream, &status), "query the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static inline void fl_allow_waiting(void) {
  if (!fl_is_capturing()) return;
  fl_stop(
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
      "host code and a kernel share a tensor here, so the call must wait, which it cannot while "
      "its stream is being captured");
}

static inline void fl_wait(void) {
  fl_try(cuStreamSynchronize(fl_call.stream), "wait for the GPU");
}

// ---- Memory ----

// One argument's memory, or one allocation. An allocation has a copy on each side that uses it.
struct fl_memory {
  CUdeviceptr device;
  int64_t bytes;
  bool is_allocation;
  enum { FL_NEITHER, FL_HOST, FL_DEVICE } newer;
  char* host;
  struct fl_memory* older;
};

struct fl_pointer {
  struct fl_memory* memory;
  int64_t offset;
};

static inline void fl_require_pointer(bool is_given, const char* name) {
  if (!is_given) FL_REFUSE("`%s` is a null pointer", name);
}

static inline void* fl_zeroed(size_t bytes) {
  void* start = calloc(bytes, 1);
  if (start == NULL) fl_stop(CUDA_ERROR_OUT_OF_MEMORY, "there is no memory for %zu bytes", bytes);
  return start;
}

static inline struct fl_pointer fl_allocate(int64_t bytes) {
  struct fl_memory* memory = fl_zeroed(sizeof *memory);
  *memory = (struct fl_memory){0, bytes, true, FL_NEITHER, NULL, fl_call.newest_allocation};
  fl_call.newest_allocation = memory;
  return (struct fl_pointer){memory, 0};
}

// Frees every allocation that is newer than `kept`. The device's copy goes in the stream's order.
static inline void fl_release(const struct fl_memory* kept) {
  while (fl_call.newest_allocation != kept) {
    struct fl_memory* memory = fl_call.newest_allocation;
    fl_call.newest_allocation = memory->older;
    if (memory->device != 0) cuMemFreeAsync(memory->device, fl_call.stream);
    free(memory->host);
    free(memory);
  }
}

// The pointer that lies so many elements further on, and has `bytes` of its memory after it.
static inline struct fl_pointer fl_advance(struct fl_pointer pointer, int64_t elements, int bits,
                                           int64_t bytes, const char* at) {
  const int64_t distance = fl_mul(elements, bits, 64, at);
  if (distance % 8 != 0) FL_FAULT(at, "this starts in the middle of a byte");
  pointer.offset += distance / 8;
  if (pointer.offset < 0 || pointer.offset + bytes > pointer.memory->bytes) {
    FL_FAULT(at, "%ld bytes at byte %ld do not fit in %ld bytes", bytes, pointer.offset,
             pointer.memory->bytes);
  }
  return pointer;
}

// Both copies of an allocation are whole words, so that a small one can be stored word by word.
static inline size_t fl_padded(const struct fl_memory* memory) {
  return ((size_t)memory->bytes + 3) / 4 * 4;
}

// Moves one element between `value` and the memory, and returns `value`.
static inline void* fl_access(struct fl_pointer pointer, int64_t element, void* value, size_t size,
                              bool writes, const char* at) {
  struct fl_memory* memory = pointer.memory;
  fl_call.line = at;
  const size_t offset = (size_t)pointer.offset + (size_t)element * size;
  if (!memory->is_allocation) {
    fl_allow_waiting();
    fl_try(writes ? cuMemcpyHtoDAsync(memory->device + offset, value, size, fl_call.stream)
                  : cuMemcpyDtoHAsync(value, memory->device + offset, size, fl_call.stream),
           "copy an element");
    fl_wait();
    return value;
  }
  if (memory->host == NULL) memory->host = fl_zeroed(fl_padded(memory));
  if (memory->newer == FL_DEVICE) {
    fl_allow_waiting();
    fl_try(cuMemcpyDtoHAsync(memory->host, memory->device, (size_t)memory->bytes, fl_call.stream),
           "copy a tensor from the GPU");
    fl_wait();
    memory->newer = FL_NEITHER;
  }
  if (!writes) return memcpy(value, memory->host + offset, size);
  memory->newer = FL_HOST;
  memcpy(memory->host + offset, value, size);
  return value;
}

#define FL_LOAD(Type, pointer, element, at) \
  (*(Type*)fl_access(pointer, element, &(Type){0}, sizeof(Type), false, at))
#define FL_STORE(Type, pointer, element, value, at) \
  fl_access(pointer, element, &(Type){value}, sizeof(Type), true, at)

// The address that a kernel gets for a tensor of so many bytes.
static inline CUdeviceptr fl_on_device(struct fl_pointer pointer, int64_t bytes, bool writes) {
  struct fl_memory* memory = pointer.memory;
  if (bytes == 0) return 0;
  if (memory->device == 0)
    fl_try(cuMemAllocAsync(&memory->device, fl_padded(memory), fl_call.stream),
           "allocate a tensor");
  if (memory->newer == FL_HOST && memory->bytes <= 64) {
    // Unlike a copy, this needs no wait, and so can be captured.
    for (size_t at = 0; at < fl_padded(memory); at += 4) {
      unsigned word;
      memcpy(&word, memory->host + at, sizeof word);
      fl_try(cuMemsetD32Async(memory->device + at, word, 1, fl_call.stream), "store a number");
    }
    memory->newer = FL_NEITHER;
  } else if (memory->newer == FL_HOST) {
    fl_allow_waiting();
    fl_try(cuMemcpyHtoDAsync(memory->device, memory->host, (size_t)memory->bytes, fl_call.stream),
           "copy a tensor to the GPU");
    fl_wait();
    memory->newer = FL_NEITHER;
  }
  if (writes) memory->newer = FL_DEVICE;
  return memory->device + (CUdeviceptr)pointer.offset;
}

// ---- Loading ----

// These are generated, and follow below.
static const void* fl_image_for(int major, int minor, bool is_integrated);
static const char* fl_kernel_name(int kernel);
static const char* fl_failure_at(uint64_t site);
static void fl_check_launch(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                            uint64_t, uint64_t, uint64_t, uint64_t);
static void fl_check_map_start(uint64_t);
static int64_t fl_map_stride(int64_t, int64_t, int64_t, int64_t, int64_t);

struct fl_gpu {
  bool is_loaded;
  CUdevice device;
  int sm_count;
  int most_shared_bytes;
  // A library's kernels, unlike a module's, serve every context of their device.
  CUkernel kernels[FL_KERNEL_COUNT + 1];
  int shared_limits[FL_KERNEL_COUNT + 1];
};

static struct fl_gpu fl_gpus[64];
static pthread_mutex_t fl_mutex = PTHREAD_MUTEX_INITIALIZER;

// Runs a step that all threads share. CUDA would refuse some of them while any stream is captured.
static inline CUresult fl_exclusively(CUresult (*step)(void*), void* argument) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  pthread_mutex_lock(&fl_mutex);
  cuThreadExchangeStreamCaptureMode(&mode);
  const CUresult status = step(argument);
  cuThreadExchangeStreamCaptureMode(&mode);
  pthread_mutex_unlock(&fl_mutex);
  return status;
}

static inline int fl_attribute(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  fl_try(cuDeviceGetAttribute(&value, attribute, device), "query the GPU");
  return value;
}

struct fl_loading {
  struct fl_gpu gpu;
  const void* image;
};

static inline CUresult fl_load(void* argument) {
  struct fl_loading* loading = argument;
  struct fl_gpu* gpu = &fl_gpus[loading->gpu.device];
  if (gpu->is_loaded) return CUDA_SUCCESS;
  CUlibrary library = NULL;
  CUresult status = CUDA_SUCCESS;
  if (FL_KERNEL_COUNT != 0)
    status = cuLibraryLoadData(&library, loading->image, NULL, NULL, 0, NULL, NULL, 0);
  for (int i = 0; i < FL_KERNEL_COUNT && status == CUDA_SUCCESS; ++i)
    status = cuLibraryGetKernel(&gpu->kernels[i], library, fl_kernel_name(i));
  if (status != CUDA_SUCCESS) {
    if (library != NULL) cuLibraryUnload(library);
    return status;
  }
  gpu->device = loading->gpu.device;
  gpu->sm_count = loading->gpu.sm_count;
  gpu->most_shared_bytes = loading->gpu.most_shared_bytes;
  __atomic_store_n(&gpu->is_loaded, true, __ATOMIC_RELEASE);
  return CUDA_SUCCESS;
}

__attribute__((cold)) static void fl_open(CUdevice device) {
  const struct fl_gpu gpu = {
      false, device, fl_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      fl_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
  struct fl_loading loading = {
      gpu, fl_image_for(fl_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                        fl_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                        fl_attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0)};
  fl_try(fl_exclusively(fl_load, &loading), "load the device code");
}

// The GPU of the thread's current context, with the kernels loaded.
static inline struct fl_gpu* fl_gpu(void) {
  if (fl_call.gpu != NULL) return fl_call.gpu;
  CUdevice device;
  fl_try(cuCtxGetDevice(&device), "find this thread's current CUDA context");
  if ((size_t)device >= sizeof fl_gpus / sizeof *fl_gpus)
    fl_stop(CUDA_ERROR_INVALID_DEVICE, "GPU %d is beyond the 64 that this code serves", device);
  if (!__atomic_load_n(&fl_gpus[device].is_loaded, __ATOMIC_ACQUIRE)) fl_open(device);
  return fl_call.gpu = &fl_gpus[device];
}

// ---- Tensor maps ----

// What TMA needs to know of a tensor. Lists start at the innermost dimension.
struct fl_map {
  // Set if the caller has encoded it.
  const CUtensorMap* encoded;
  struct fl_pointer data;
  int64_t bytes;
  int rank;
  // As the driver's enumerations count.
  int element, interleave, swizzle, l2_promotion, fill;
  // The bits of an element, in which the strides count; or 0 if they count bytes.
  int bits;
  const int64_t *extents, *strides, *box, *steps;
};

// A map that a script encodes itself holds its lists, since it may outlive the block that does so.
struct fl_blank_map {
  struct fl_map map;
  int64_t lists[4][5];
};

static inline void fl_describe(struct fl_map* blank, struct fl_map map) {
  int64_t(*lists)[5] = ((struct fl_blank_map*)blank)->lists;
  const size_t size = (size_t)map.rank * sizeof(int64_t);
  map.bytes = map.data.memory->bytes - map.data.offset;
  map.extents = memcpy(lists[0], map.extents, size);
  map.strides = memcpy(lists[1], map.strides, size);
  map.box = memcpy(lists[2], map.box, size);
  map.steps = memcpy(lists[3], map.steps, size);
  *blank = map;
}

// The driver refuses what is out of range, as long as it does not wrap on the way there.
static inline cuuint32_t fl_word(int64_t number) {
  return (cuuint32_t)fl_min(fl_max(number, 0), UINT32_MAX);
}

static inline void fl_encode(CUtensorMap* encoded, const struct fl_map* map, bool writes,
                             const char* subject) {
  if (map->bytes == 0) {
    // The driver refuses an empty tensor, so its map is left blank.
    *encoded = map->encoded != NULL ? *map->encoded : (CUtensorMap){{0}};
    return;
  }
  fl_call.subject = subject;
  const CUdeviceptr address = fl_on_device(map->data, map->bytes, writes);
  if (map->bits != 0 && map->strides[0] != 1 && map->extents[0] != 1)
    FL_REFUSE("its rows must be adjacent elements");
  cuuint64_t extents[5], strides[5];
  cuuint32_t box[5], steps[5];
  int64_t inner_bytes = (map->extents[0] * map->bits + 7) / 8;
  for (int i = 0; i < map->rank; ++i) {
    extents[i] = (cuuint64_t)map->extents[i];
    box[i] = fl_word(map->box[i]);
    steps[i] = map->steps != NULL ? fl_word(map->steps[i]) : 1;
    if (i == 0) continue;
    const int64_t extent = map->bits != 0 ? map->extents[i] : 0;
    const int64_t stride = fl_map_stride(map->rank - 1 - i, extent, map->strides[i],
                                         map->bits != 0 ? map->bits : 8, inner_bytes);
    strides[i] = (cuuint64_t)stride;
    inner_bytes = stride * extent;
  }
  fl_check_map_start(address);
  fl_try(cuTensorMapEncodeTiled(
             encoded, (CUtensorMapDataType)map->element, (cuuint32_t)map->rank,
             (void*)(uintptr_t)address, extents, strides + 1, box, steps,
             (CUtensorMapInterleave)map->interleave, (CUtensorMapSwizzle)map->swizzle,
             (CUtensorMapL2promotion)map->l2_promotion, (CUtensorMapFloatOOBfill)map->fill),
         "encode a tensor map");
  fl_call.subject = "";
}

// ---- Launching ----

struct fl_launch {
  const char* line;
  int64_t grid[3];
  int64_t block[3];
  int64_t cluster[3];
  bool has_cluster;
  int64_t shared_bytes;
  bool starts_early;
};

// Returns whether the grid has any block.
static inline bool fl_prepare(struct fl_launch* launch, int64_t least_shared_bytes) {
  const int64_t *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
  fl_call.line = launch->line;
  launch->shared_bytes = fl_max(launch->shared_bytes, least_shared_bytes);
  fl_check_launch(grid[0], grid[1], grid[2], block[0], block[1], block[2], cluster[0], cluster[1],
                  cluster[2], launch->shared_bytes, fl_gpu()->most_shared_bytes);
  return grid[0] != 0 && grid[1] != 0 && grid[2] != 0;
}

struct fl_reservation {
  struct fl_gpu* gpu;
  int kernel;
  int bytes;
};

// A kernel's limit never falls, since a graph or another thread may rely on it.
static inline CUresult fl_reserve_shared(void* argument) {
  const struct fl_reservation* wanted = argument;
  int* limit = &wanted->gpu->shared_limits[wanted->kernel];
  if (wanted->bytes <= *limit) return CUDA_SUCCESS;
  const CUresult status =
      cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, wanted->bytes,
                           wanted->gpu->kernels[wanted->kernel], wanted->gpu->device);
  if (status == CUDA_SUCCESS) __atomic_store_n(limit, wanted->bytes, __ATOMIC_RELEASE);
  return status;
}

static inline CUresult fl_enqueue(int kernel, const struct fl_launch* launch, void** parameters) {
  struct fl_gpu* gpu = fl_gpu();
  // A kernel starts with a limit of 48 KiB.
  if (launch->shared_bytes >
      fl_max(__atomic_load_n(&gpu->shared_limits[kernel], __ATOMIC_ACQUIRE), 48 * 1024)) {
    struct fl_reservation wanted = {gpu, kernel, (int)launch->shared_bytes};
    const CUresult status = fl_exclusively(fl_reserve_shared, &wanted);
    if (status != CUDA_SUCCESS) return status;
  }
  CUlaunchAttribute attributes[2];
  unsigned count = 0;
  if (launch->has_cluster) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count].value.clusterDim.x = (unsigned)launch->cluster[0];
    attributes[count].value.clusterDim.y = (unsigned)launch->cluster[1];
    attributes[count++].value.clusterDim.z = (unsigned)launch->cluster[2];
  }
  if (launch->starts_early) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  const int64_t *grid = launch->grid, *block = launch->block;
  const CUlaunchConfig config = {(unsigned)grid[0],
                                 (unsigned)grid[1],
                                 (unsigned)grid[2],
                                 (unsigned)block[0],
                                 (unsigned)block[1],
                                 (unsigned)block[2],
                                 (unsigned)launch->shared_bytes,
                                 fl_call.stream,
                                 attributes,
                                 count};
  return cuLaunchKernelEx(&config, (CUfunction)gpu->kernels[kernel], parameters, NULL);
}

// A card shows what a kernel has printed only once the host has waited for it.
static inline void fl_launch(int kernel, const struct fl_launch* launch, void** parameters,
                             bool prints) {
  fl_try(fl_enqueue(kernel, launch, parameters), "launch the kernel");
  if (prints && !fl_is_capturing()) fl_wait();
}

// Where a kernel reports the site of a failed check. It is host memory, because device memory
// cannot be read after a trap. A thread may exit alone only if its launch has a report to itself.
// All other launches share the first report, and trap.
struct fl_report {
  volatile uint64_t site;
  uint64_t exits;
};
static struct fl_report* fl_reports;
static bool fl_claimed[256];

// The driver maps whole pages, so the reports get the largest page to themselves. They are never
// freed, since a graph may outlive this code. A context that is reset forgets them, and so they may
// be mapped more than once.
static inline CUresult fl_map_reports(void* address) {
  enum { kPageBytes = 65536 };
  if (fl_reports == NULL) {
    char* room = calloc(2, kPageBytes);
    if (room == NULL) return CUDA_ERROR_OUT_OF_MEMORY;
    fl_reports = (struct fl_report*)(void*)(room + -(uintptr_t)room % kPageBytes);
    for (size_t i = 1; i < sizeof fl_claimed; ++i) fl_reports[i].exits = 1;
  } else if (cuMemHostGetDevicePointer(address, fl_reports, 0) == CUDA_SUCCESS) {
    return CUDA_SUCCESS;
  }
  const CUresult status = cuMemHostRegister(
      fl_reports, kPageBytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  return status != CUDA_SUCCESS ? status : cuMemHostGetDevicePointer(address, fl_reports, 0);
}

// For a kernel that has checks. `report` is its last parameter. Nobody reads the report of a launch
// in a graph, so there a failure has to trap.
static inline void fl_launch_checked(int kernel, const struct fl_launch* launch, void** parameters,
                                     CUdeviceptr* report, bool may_exit) {
  fl_try(fl_exclusively(fl_map_reports, report), "map host memory");
  const bool is_captured = fl_is_capturing();
  size_t number = may_exit && !is_captured ? sizeof fl_claimed - 1 : 0;
  while (number != 0 && __atomic_test_and_set(&fl_claimed[number], __ATOMIC_ACQUIRE)) --number;
  *report += number * sizeof *fl_reports;

  CUresult status = fl_enqueue(kernel, launch, parameters);
  if (status == CUDA_SUCCESS && !is_captured) status = cuStreamSynchronize(fl_call.stream);
  const uint64_t site = number != 0 || status != CUDA_SUCCESS ? fl_reports[number].site : 0;
  if (site != 0) fl_reports[number].site = 0;
  __atomic_clear(&fl_claimed[number], __ATOMIC_RELEASE);
  if (site == 0) {
    fl_try(status, "run the kernel");
    return;
  }
  fl_call.line = "";
  fl_stop(status != CUDA_SUCCESS ? status : CUDA_ERROR_ASSERT, "%s", fl_failure_at(site));
}

// ---- Calls ----

static inline void fl_begin(CUstream stream) {
  fl_call.stream = stream;
  fl_call.status = CUDA_SUCCESS;
  fl_call.gpu = NULL;
  fl_call.line = fl_call.subject = "";
  fl_call.message[0] = '\0';
}

static inline int fl_end(void) {
  fl_release(NULL);
  return (int)fl_call.status;
}

// The depth of a function that is called from this depth.
static inline int fl_deeper(int depth, const char* at) {
  if (depth == 1000) FL_FAULT(at, "calls nest deeper than the limit of 1000 levels");
  return depth + 1;
}
