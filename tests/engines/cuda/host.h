// Enough of CUDA to run a generated kernel on the host. A block's threads are fibers that take turns at
// barriers, and odd blocks run them in reverse, so a missing barrier gives a wrong result.
#include <math.h>
#include <ucontext.h>

#include <bit>
#include <functional>
#include <vector>

#define __device__
#define __global__
#define __shared__ thread_local
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__

static struct { unsigned x; } threadIdx, blockIdx, gridDim;
static ucontext_t scheduler;
static std::vector<ucontext_t> fibers;
static std::function<void()> thread_body;

namespace cqnn {
thread_local double shared_states[1 << 15];
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
inline void __syncthreads() { swapcontext(&fibers[threadIdx.x], &scheduler); }

inline double __shfl_xor_sync(unsigned, double value, int mask) {
  static double offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x ^ mask];
  __syncthreads();
  return value;
}

// Returns false if some threads of a block finished while others waited at a barrier.
static bool run_grid(unsigned blocks, unsigned threads, std::function<void()> body) {
  constexpr size_t kStack = 1 << 17;
  static unsigned finished;
  std::vector<char> stacks(threads * kStack);
  thread_body = body;
  fibers.resize(threads);
  for (gridDim.x = blocks, blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned t = 0; t < threads; ++t) {
      getcontext(&fibers[t]);
      fibers[t].uc_stack = {&stacks[t * kStack], 0, kStack};
      fibers[t].uc_link = &scheduler;
      makecontext(&fibers[t], [] { thread_body(), ++finished; }, 0);
    }
    for (finished = 0; !finished;) {
      for (unsigned t = 0; t < threads; ++t) {
        threadIdx.x = blockIdx.x % 2 ? threads - 1 - t : t;
        swapcontext(&scheduler, &fibers[threadIdx.x]);
      }
    }
    if (finished != threads) return false;
  }
  return true;
}
