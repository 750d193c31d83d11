#pragma once

// What our libcuda exports beside the Driver API: for our other libraries, for the Python hooks in
// python/, and for the pytest plug-in. None of it is for users.

#include <cstddef>
#include <cstdint>

struct CUfunc_st;
struct CUstream_st;

extern "C" {

/// Reports the call of a function that has no stand-in.
void flatirNotServed(const char* function);

/// While it is set, this thread's null stream is its own, and not the legacy default stream.
void flatirUsePerThreadStream(bool use);

/// The findings since the last call, as text that stays valid until the next.
const char* flatirTakeFindings(int* errors);

/// Where the CPU reaches the memory at a device address, or null.
void* flatirHostPointer(std::uint64_t address);

struct FlatirRange {
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t writes;
};

/// Puts work that the caller has done on the CPU into a stream, as if it were a kernel. Returns a
/// CUresult.
int flatirQueueWork(const char* name, CUstream_st* stream, const FlatirRange* ranges,
                    std::size_t count);

/// From now on, freeing memory waits for nothing, as with an allocator that keeps what is freed.
void flatirFreeWithoutWaiting();

/// `text` has a line for each parameter: its name, and after a space any dtype that it points to.
void flatirDescribeParameters(CUfunc_st* function, const char* text);

}  // extern "C"
