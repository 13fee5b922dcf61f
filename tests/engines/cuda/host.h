// Enough of CUDA to run a generated kernel on the host.
//
// A block's threads are fibers. Each runs on alone until it must wait, and odd blocks take them in reverse, so
// a missing barrier gives a wrong result. Shared memory has its exact size and starts as NaN. The blocks of a
// cooperative launch are threads of the host.
#include <math.h>
#include <ucontext.h>

#include <atomic>
#include <bit>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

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

struct Barrier {
  unsigned waiting = 0, rounds = 0;
};

struct Block {
  ucontext_t scheduler;
  std::vector<ucontext_t> fibers;
  std::vector<bool> finished;
  Barrier all, warps[32];
  double offered[1024];
  bool progressed;
};

static Index gridDim, blockDim;
static thread_local Index threadIdx, blockIdx;
static thread_local Block* block;
static std::function<void()> thread_body;

namespace cqnn {
thread_local double (*dynamic_shared)[];
}

static void wait_at(Barrier& barrier, unsigned n_threads) {
  const unsigned round = barrier.rounds;
  block->progressed = true;
  if (++barrier.waiting == n_threads) barrier = {0, round + 1};
  do swapcontext(&block->fibers[threadIdx.x], &block->scheduler);
  while (barrier.rounds == round);
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
inline unsigned atomicAdd(unsigned* to, unsigned value) { return std::atomic_ref(*to).fetch_add(value); }
inline void __threadfence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
inline void __nanosleep(unsigned) { std::this_thread::yield(); }
inline void __syncthreads() { wait_at(block->all, blockDim.x); }

inline int __syncthreads_or(int found) {
  block->offered[threadIdx.x] = found;
  __syncthreads();
  for (unsigned t = 0; t < blockDim.x; ++t) found |= block->offered[t] != 0;
  __syncthreads();
  return found;
}

inline double __shfl_xor_sync(unsigned, double value, int mask) {
  block->offered[threadIdx.x] = value;
  wait_at(block->warps[threadIdx.x / 32], 32);
  value = block->offered[threadIdx.x ^ mask];
  wait_at(block->warps[threadIdx.x / 32], 32);
  return value;
}

// Returns false if some threads wait at a barrier that the others never reach.
static bool run_block(unsigned index, size_t shared_bytes) {
  constexpr size_t kStack = 1 << 17;
  const unsigned n = blockDim.x;
  const auto stacks = std::make_unique_for_overwrite<char[]>(n * kStack);
  std::vector<double> shared(shared_bytes / sizeof(double), NAN);
  Block own{{}, std::vector<ucontext_t>(n), std::vector<bool>(n)};
  block = &own, blockIdx.x = index, cqnn::dynamic_shared = (double (*)[])shared.data();
  for (unsigned t = 0; t < n; ++t) {
    getcontext(&own.fibers[t]);
    own.fibers[t].uc_stack = {&stacks[t * kStack], 0, kStack};
    own.fibers[t].uc_link = &own.scheduler;
    makecontext(&own.fibers[t], [] { thread_body(), block->finished[threadIdx.x] = block->progressed = true; }, 0);
  }
  do {
    own.progressed = false;
    for (unsigned t = 0; t < n; ++t) {
      threadIdx.x = index % 2 ? n - 1 - t : t;
      if (!own.finished[threadIdx.x]) swapcontext(&own.scheduler, &own.fibers[threadIdx.x]);
    }
  } while (own.progressed);
  return own.finished == std::vector<bool>(n, true);
}

static bool run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, bool cooperative,
                     std::function<void()> body) {
  gridDim.x = blocks, blockDim.x = threads, thread_body = body;
  std::atomic<unsigned> finished = 0;
  std::vector<std::jthread> hosts;
  for (unsigned index = 0; index < blocks; ++index) {
    const auto run = [&, index] { finished += run_block(index, shared_bytes); };
    cooperative ? void(hosts.emplace_back(run)) : run();
  }
  hosts.clear();
  return finished == blocks;
}
