// A pool of threads that run numbered tasks. Which thread runs a task never affects its result.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace cqnn {

using Clock = std::chrono::steady_clock;

// What two threads write lies this far apart, or each would wait for the other's cache.
constexpr size_t kApart = 128;

inline int usable_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Lends idle threads to one caller at a time. A thread that wakes too late for a job is not waited for.
class Pool {
 public:
  // A forked child has none of its parent's threads, so it starts a new pool. Pools are never destroyed.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  // Runs work(0) here, work(1), work(2), … on up to `helpers` other threads, and wait() until those have
  // finished.
  template <class Work, class Wait>
  void run(int helpers, const Work& work, const Wait& wait) {
    if (taken_.exchange(true, std::memory_order_acquire)) return work(0);
    grow(helpers);
    keep_off_this_cpu();
    work_ = &work;
    call_ = [](const void* work, int seat) { (*static_cast<const Work*>(work))(seat); };
    seats_.store(helpers);
    if (sleepers_.load() > 0) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    work(0);
    const int joined = helpers - seats_.exchange(0);
    for (int spins = 0; finished_.load(std::memory_order_acquire) < joined; ++spins) {
      if (spins < 2000) {
        relax();
      } else {
        wait();
        std::this_thread::yield();
      }
    }
    finished_.store(0, std::memory_order_relaxed);
    taken_.store(false, std::memory_order_release);
  }

 private:
  // Waking a sleeping thread costs as much as a small gradient, so threads stay up between close calls.
  static constexpr std::chrono::microseconds kStayAwake{200};

  void grow(int helpers) {
    try {
      for (; std::ssize(threads_) < helpers; avoided_cpu_ = -1) threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      // Fewer threads do the same work.
    }
  }

  // Linux often wakes a thread on the waker's own CPU, above all in a virtual machine, and may then leave the
  // two to share it for a tenth of a second while another is idle.
  void keep_off_this_cpu() {
#ifdef __linux__
    const int cpu = sched_getcpu();
    cpu_set_t others;
    if (cpu == avoided_cpu_ || sched_getaffinity(0, sizeof others, &others) != 0) return;
    avoided_cpu_ = cpu;
    CPU_CLR(cpu, &others);
    for (std::thread& thread : threads_)
      pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
#endif
  }

  void serve() {
    for (auto idle_since = Clock::now();;) {
      int seats = seats_.load(std::memory_order_relaxed);
      if (seats > 0 && seats_.compare_exchange_weak(seats, seats - 1)) {
        call_(work_, seats);
        finished_.fetch_add(1, std::memory_order_release);
        idle_since = Clock::now();
      } else if (Clock::now() - idle_since < kStayAwake) {
        relax();
      } else {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        if (seats_.load() == 0) wake_.wait(lock);
        --sleepers_;
        idle_since = Clock::now();
      }
    }
  }

  alignas(kApart) std::atomic<int> seats_{0};
  const void* work_ = nullptr;
  void (*call_)(const void* work, int seat) = nullptr;
  alignas(kApart) std::atomic<int> finished_{0};
  alignas(kApart) std::atomic<bool> taken_{false};
  std::atomic<int> sleepers_{0};
  std::vector<std::thread> threads_;
  int avoided_cpu_ = -1;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// The threads of one call from Python, and the way to stop them all.
class Team {
 public:
  // `limit` caps the threads (0: every usable CPU). `check_signals` runs on the calling thread now and then,
  // and throws to stop the call.
  Team(int limit, void (*check_signals)()) : limit_(limit), check_signals_(check_signals) {}

  // Runs work(0) here, and work(1) … work(count − 1) on those other threads that come in time. Rethrows the
  // first exception.
  template <class Work>
  void together(int count, Work work) {
    if (count < 2) return work(0);
    Pool::instance().run(
        count - 1, [this, work](int seat) { guarded([&] { work(seat); }); },
        [this] { guarded([this] { checkpoint(); }); });
    if (error_) std::rethrow_exception(error_);
  }

  // Runs task(0) … task(count − 1).
  template <class Task>
  void for_each(int64_t count, Task&& task) {
    const int threads = count < 2 ? 1 : std::min<int64_t>(size(), count);
    if (threads == 1) {
      for (int64_t index = 0; index < count; ++index) task(index);
      return;
    }
    std::atomic<int64_t> next{0};
    together(threads, [&](int) {
      for (int64_t index; !stopped_ && (index = next++) < count;) task(index);
    });
  }

  // Long tasks call this every millisecond or so. It throws once the call is being stopped.
  void checkpoint() {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped();
    if (std::this_thread::get_id() != caller_) return;
    const auto now = Clock::now();
    if (now < next_check_) return;
    if (next_check_ != Clock::time_point()) check_signals_();
    next_check_ = now + std::chrono::milliseconds(50);
  }

  int size() const {
    if (limit_ == 1) return 1;
    return limit_ > 0 ? std::min(limit_, usable_cpus()) : usable_cpus();
  }

 private:
  struct Stopped {};

  template <class Body>
  void guarded(Body&& body) {
    try {
      body();
    } catch (...) {
      if (!stopped_.exchange(true)) error_ = std::current_exception();
    }
  }

  const int limit_;
  void (*const check_signals_)();
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_check_;
  std::atomic<bool> stopped_{false};
  std::exception_ptr error_;
};

}  // namespace cqnn
