// CUDA's threads on the host. This is compiled once, and linked into each kernel.
//
// A block's threads are fibers. Each runs on alone until it must wait, and odd blocks take them in reverse.
// Shared memory has its exact size and starts as NaN. The blocks of a cooperative launch are host threads.
// TSan sees each fiber as a thread that only barriers and fences put in order, so it finds a kernel's races.
#include "host.h"

#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define TSAN(call) __tsan_##call
#else
#define TSAN(call) nullptr
#endif
#define UNWATCHED __attribute__((no_sanitize("thread"), noinline))

struct Barrier {
  unsigned waiting, rounds;
  char tokens[2];  // for TSan; a thread may reach the next round before another has left this one
};

struct Fiber {
  ucontext_t start;
  void* place[5];  // where it waits
  void* for_tsan;
  double offered;
  bool started, finished;
};

struct Block {
  Fiber scheduler, fibers[1024];
  Barrier all, warps[32];
  bool progressed;
};

Index gridDim, blockDim;
thread_local Index threadIdx, blockIdx;
static thread_local Block* block;
static void (*thread_body)();

namespace cqnn {
thread_local double (*dynamic_shared)[];
}

// swapcontext would make a system call each time, and take longer than the kernel.
__attribute__((no_sanitize("thread", "address"), noinline)) void resume(Fiber& fiber) {
  if (fiber.started) __builtin_longjmp(fiber.place, 1);
  setcontext(&fiber.start);
}

UNWATCHED void switch_between(Fiber& from, Fiber& to) {
  TSAN(switch_to_fiber(to.for_tsan, __tsan_switch_to_fiber_no_sync));
  from.started = true;
  if (!__builtin_setjmp(from.place)) resume(to);
}

UNWATCHED void wait_at(Barrier& barrier, unsigned n_threads) {
  const unsigned round = barrier.rounds;
  block->progressed = true;
  if (++barrier.waiting == n_threads) barrier.waiting = 0, ++barrier.rounds;
  do switch_between(block->fibers[threadIdx.x], block->scheduler);
  while (barrier.rounds == round);
}

void __nanosleep(unsigned) { usleep(100); }

UNWATCHED unsigned atomicAdd(unsigned* to, unsigned value) { return __sync_fetch_and_add(to, value); }

UNWATCHED void __threadfence() {
  __sync_synchronize();
  TSAN(release(&gridDim)), TSAN(acquire(&gridDim));
}

UNWATCHED void __syncthreads() {
  char* token = &block->all.tokens[block->all.rounds % 2];
  TSAN(release(token));
  wait_at(block->all, blockDim.x);
  TSAN(acquire(token));
}

UNWATCHED int __syncthreads_or(int found) {
  block->fibers[threadIdx.x].offered = found;
  __syncthreads();
  for (unsigned t = 0; t < blockDim.x; ++t) found |= block->fibers[t].offered != 0;
  __syncthreads();
  return found;
}

UNWATCHED double __shfl_xor_sync(unsigned, double value, int mask) {
  block->fibers[threadIdx.x].offered = value;
  wait_at(block->warps[threadIdx.x / 32], 32);
  value = block->fibers[threadIdx.x ^ mask].offered;
  wait_at(block->warps[threadIdx.x / 32], 32);
  return value;
}

UNWATCHED void run_thread() {
  thread_body();
  TSAN(release(block));
  block->fibers[threadIdx.x].finished = block->progressed = true;
  switch_between(block->fibers[threadIdx.x], block->scheduler);
}

// Returns false if some threads wait at a barrier that the others never reach.
UNWATCHED bool run_block(unsigned index, size_t shared_bytes) {
  constexpr size_t kStack = 1 << 17;
  const unsigned n = blockDim.x;
  const auto stacks = std::make_unique_for_overwrite<char[]>(n * kStack);
  const auto own = std::make_unique<Block>();
  std::vector<double> shared(shared_bytes / sizeof(double), NAN);
  block = own.get(), blockIdx.x = index, cqnn::dynamic_shared = (double (*)[])shared.data();
  block->scheduler.for_tsan = TSAN(get_current_fiber());
  for (unsigned t = 0; t < n; ++t) {
    Fiber& fiber = block->fibers[t];
    getcontext(&fiber.start);
    fiber.start.uc_stack = {&stacks[t * kStack], 0, kStack};
    makecontext(&fiber.start, run_thread, 0);
    fiber.for_tsan = TSAN(create_fiber(0));
  }
  do {
    block->progressed = false;
    for (unsigned t = 0; t < n; ++t) {
      threadIdx.x = index % 2 ? n - 1 - t : t;
      if (Fiber& fiber = block->fibers[threadIdx.x]; !fiber.finished) switch_between(block->scheduler, fiber);
    }
  } while (block->progressed);
  TSAN(acquire(block));
  bool finished = true;
  for (unsigned t = 0; t < n; ++t) {
    finished &= block->fibers[t].finished;
    TSAN(destroy_fiber(block->fibers[t].for_tsan));
  }
  return finished;
}

bool run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, bool cooperative, void (*body)()) {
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
