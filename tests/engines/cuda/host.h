// Enough of CUDA to run a generated kernel on the host. C++'s own headers would take longer than the kernel.
#pragma once

#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS

#define __device__
#define __global__
#define __shared__ thread_local
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define shared_words (*dynamic_shared)

struct Index {
  unsigned x;
};

extern Index gridDim, blockDim;
extern thread_local Index threadIdx, blockIdx;

namespace cqnn {
extern thread_local double (*dynamic_shared)[];
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

void __nanosleep(unsigned);
unsigned atomicAdd(unsigned* to, unsigned value);
void __threadfence();
void __syncthreads();
int __syncthreads_or(int found);
double __shfl_xor_sync(unsigned, double value, int mask);

// Returns false if some threads wait at a barrier that the others never reach.
bool run_grid(unsigned blocks, unsigned threads, unsigned long shared_bytes, bool cooperative, void (*body)());
