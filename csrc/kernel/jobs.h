// Sharing a job's samples among threads. Sums run over fixed chunks in a fixed order, so that they depend
// neither on the number of threads nor on the other parameter sets.
#pragma once

#include "worker.h"

namespace cqnn {
namespace {

constexpr double kChunkCycles = 8e3;       // the least work that is worth a task
constexpr double kCyclesPerSum = 600;      // the least work for each sum that a task ends with
constexpr double kThreadCycles = 1.6e4;    // the least work that is worth a second thread
constexpr double kCyclesPerKeptWord = 20;  // the least work for each word that is worth keeping
constexpr double kSharedBytes = 1 << 20;   // the least of a shared state that is worth a thread
constexpr int64_t kMaxChunks = 256, kMaxPartialSums = 1 << 20;

// What one word of samples takes to keep its forward pass, or 0 if that is no quicker than running it again.
size_t kept_bytes(const Plan& plan) {
  const int64_t words = kept_words(plan);
  return words * kCyclesPerKeptWord < plan.cost ? words * sizeof(Word) : 0;
}

void add_up(const Plan& plan, const Job& job, int64_t set, int64_t n_chunks, double* partial, Sums sums) {
  const int64_t n_sums = count_sums(plan, job), n_derivatives = n_sums - job.sums();
  for (int64_t chunk = 1; chunk < n_chunks; ++chunk) {
    for (int64_t p = 0; p < n_sums; ++p) partial[p] += partial[chunk * n_sums + p];
  }
  const double count = double(job.n_samples) * plan.n_outputs, scale = job.has_cotangent() ? 1 : 2 / count;
  for (int64_t p = 0; p < n_derivatives; ++p) sums.gradient[set * n_derivatives + p] = scale * partial[p];
  if (job.kind == Job::kLoss) sums.loss[set] = partial[n_derivatives] / count;
}

// A power of two where that can be, so that the usual numbers of threads get equal shares.
int64_t count_chunks(int64_t n_words, double cost, int64_t n_sums) {
  const int64_t most = std::clamp<int64_t>(kMaxPartialSums / std::max<int64_t>(n_sums, 1), 16, kMaxChunks);
  // A chunk ends by adding up its lanes for each parameter, which more words repay if enough chunks are left.
  const double repaid = std::max(n_words * cost / (kCyclesPerSum * n_sums + 1), 8.0);
  const double worthwhile = std::clamp<double>(std::min(n_words * cost / kChunkCycles, repaid), 1, most);
  return std::clamp<int64_t>(n_words, 1, std::bit_floor(uint64_t(worthwhile)));
}

// Whether a sample's states are too large for each thread, or for all to keep theirs in the cache. In that
// case they must still have tiles enough to go round.
bool is_better_shared(double bytes, int threads) {
  return bytes > kMaxPrivateBytes || (bytes * threads > kMaxPrivateBytes && bytes > threads * kSharedBytes);
}

// A thread's own run of tasks. It goes on to the others' when that is done.
struct alignas(kApart) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

void run_job(const Plan& plan, const Reading& reading, const Job& job, Sums sums, void* kept, Team& team) {
  const int64_t n_words = divide_up(job.n_samples, plan.wide ? 1 : kLanes), n_sums = count_sums(plan, job);
  const double cost = job_cycles(plan, reading, job) * (job.derivatives() ? 1 : 0.4);
  const int64_t n_chunks = count_chunks(n_words, cost, n_sums);
  const int threads = cost * n_words * job.n_sets < kThreadCycles ? 1 : team.size();
  const bool share_states =
      plan.wide && threads > 1 &&
      (n_chunks * job.n_sets < threads || is_better_shared(state_bytes(plan, reading, job), threads));

  const int64_t batch =
      std::clamp<int64_t>(kMaxPartialSums / (n_chunks * n_sums + 1), 1, std::max<int64_t>(job.n_sets, 1));
  const Scratch memory(threads * sizeof(Share) + batch * n_chunks * n_sums * sizeof(double));
  Share* const shares = memory.as<Share>();
  double* const partial = reinterpret_cast<double*>(shares + threads);

  for (int64_t first = 0; first < job.n_sets; first += batch) {
    const int64_t n_sets = std::min(batch, job.n_sets - first), n_tasks = n_sets * n_chunks;
    const int n_shares = share_states ? 1 : std::min<int64_t>(threads, n_tasks);
    for (int s = 0; s < n_shares; ++s) {
      new (shares + s) Share{divide_up(s * n_tasks, n_shares), divide_up((s + 1) * n_tasks, n_shares)};
    }
    // Copies spare the other threads a chain of reads from this one's cache.
    team.together(n_shares, [=, &plan, &reading, &team](int seat) {
      Worker worker(plan, reading, job, kept, SampleThreads{team, share_states});
      for (int s = seat; s < seat + n_shares; ++s) {
        Share& share = shares[s % n_shares];
        for (int64_t task; share.next < share.end && (task = share.next++) < share.end;) {
          const int64_t chunk = task % n_chunks;
          worker.run(first + task / n_chunks, divide_up(chunk * n_words, n_chunks),
                     divide_up((chunk + 1) * n_words, n_chunks), partial + task * n_sums);
        }
      }
    });
    for (int64_t set = 0; n_sums && set < n_sets; ++set) {
      add_up(plan, job, first + set, n_chunks, partial + set * n_chunks * n_sums, sums);
    }
  }
}

}  // namespace
}  // namespace cqnn
