// Sharing a job's samples among threads. Sums run over fixed chunks in a fixed order, so that they depend
// neither on the number of threads nor on the other parameter sets.
#pragma once

#include "evaluator.h"

namespace cqnn {
namespace {

constexpr double kChunkCycles = 2e4;       // the least work that is worth a task
constexpr double kThreadCycles = 5e4;      // the least work that is worth a second thread
constexpr double kCheckpointCycles = 1e6;  // the most work between looks at Ctrl-C
constexpr int64_t kMaxChunks = 256, kMaxPartialSums = 1 << 20;

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// One thread's part of a job.
class Worker {
 public:
  Worker(const Plan& plan, const Job& job, Crew crew)
      : plan_(plan), job_(job), team_(crew.team), evaluator_(plan, job.derivatives(), crew) {}

  // Runs samples [begin, end) of one set. `sums` takes their part of the gradient, then of the loss.
  void run(int64_t set, int64_t begin, int64_t end, double* sums) {
    const int n_params = plan_.table.n_params, width = plan_.wide ? 1 : kLanes;
    if (set != bound_set_) evaluator_.bind(job_.params + set * n_params);
    bound_set_ = set;
    Word loss{};
    if (job_.gradient) clear(evaluator_.d_params, n_params);
    for (int64_t sample = begin; sample < end; sample += width) {
      count_ = std::min<int64_t>(width, end - sample);
      run_word(sample, set * job_.n_samples + sample, loss);
      if ((unchecked_cycles_ += plan_.cost) > kCheckpointCycles) team_.checkpoint(), unchecked_cycles_ = 0;
    }
    if (!job_.gradient) return;
    for (int p = 0; p < n_params; ++p) sums[p] = sum_of_lanes(evaluator_.d_params[p]);
    sums[n_params] = sum_of_lanes(loss);
  }

 private:
  CQNN_INLINE void run_word(int64_t sample, int64_t row, Word& loss) {
    const int64_t m = plan_.readouts.n_outputs, n_params = plan_.table.n_params,
                  n_features = plan_.table.n_features;
    for (int f = 0; f < n_features; ++f)
      evaluator_.features[f] = load(job_.features + sample * n_features + f, n_features);
    evaluator_.run_forward();
    for (int i = 0; job_.outputs && i < m; ++i) {
      const Word output = evaluator_.output(i);
      store(&output, 1, job_.outputs + row * m + i, m);
    }
    if (job_.gradient) {
      evaluator_.run_backward([&](int i) {
        if (job_.cotangent) return load(job_.cotangent + row * m + i, m);
        Word residual = evaluator_.output(i) - load(job_.targets + sample * m + i, m);
        if (count_ < kLanes) residual = from_lanes([&](int l) { return l < count_ ? residual[l] : 0; });
        loss += residual * residual;
        return residual;
      });
      evaluator_.add_to_d_params();
      if (job_.d_features) store_d_features(job_.d_features + row * n_features, n_features);
      return;
    }
    for (int i = 0; job_.derivatives() && i < m; ++i) {
      evaluator_.run_backward([&](int output) { return broadcast(output == i); });
      if (job_.d_features) store_d_features(job_.d_features + (row * m + i) * n_features, m * n_features);
      if (!job_.jacobian) continue;
      clear(evaluator_.d_params, n_params);
      evaluator_.add_to_d_params();
      store(evaluator_.d_params, n_params, job_.jacobian + (row * m + i) * n_params, m * n_params);
    }
  }

  // Lanes past the last sample are zero.
  CQNN_INLINE Word load(const double* from, int64_t stride) const {
    if (count_ < kLanes) return from_lanes([&](int l) { return l < count_ ? from[l * stride] : 0; });
    if (stride != 1) return from_lanes([&](int l) { return from[l * stride]; });
    Word word;
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  CQNN_INLINE void store(const Word* words, int64_t n_words, double* to, int64_t stride) const {
    for (int l = 0; l < count_; ++l, to += stride) {
      for (int64_t i = 0; i < n_words; ++i) to[i] = words[i][l];
    }
  }

  void store_d_features(double* to, int64_t stride) {
    evaluator_.find_d_features();
    store(evaluator_.d_features, plan_.table.n_features, to, stride);
  }

  const Plan& plan_;
  const Job& job_;
  Team& team_;
  Evaluator evaluator_;
  int64_t bound_set_ = -1;
  int count_ = 0;  // samples in the current word
  double unchecked_cycles_ = 0;
};

void add_up(const Plan& plan, const Job& job, int64_t set, int64_t n_chunks, double* sums) {
  const int64_t n_params = plan.table.n_params;
  for (int64_t chunk = 1; chunk < n_chunks; ++chunk) {
    for (int64_t p = 0; p <= n_params; ++p) sums[p] += sums[chunk * (n_params + 1) + p];
  }
  const double count = double(job.n_samples) * plan.readouts.n_outputs, scale = job.targets ? 2 / count : 1;
  for (int64_t p = 0; p < n_params; ++p) job.gradient[set * n_params + p] = scale * sums[p];
  if (job.loss) job.loss[set] = sums[n_params] / count;
}

void run_job(const Plan& plan, const Job& job, Team& team) {
  const int64_t width = plan.wide ? 1 : kLanes, n_words = divide_up(job.n_samples, width);
  const int64_t n_sums = job.gradient ? plan.table.n_params + 1 : 0;
  const int64_t most_chunks =
      std::clamp<int64_t>(kMaxPartialSums / (plan.table.n_params + 1), 16, kMaxChunks);
  const int64_t chunk_size =
      width * std::max<int64_t>({1, divide_up(n_words, most_chunks), int64_t(kChunkCycles / plan.cost)});
  const int64_t n_chunks = std::max<int64_t>(1, divide_up(job.n_samples, chunk_size));
  const int64_t batch =
      std::clamp<int64_t>(kMaxPartialSums / (n_chunks * n_sums + 1), 1, std::max<int64_t>(job.n_sets, 1));
  const Scratch partial((batch * n_chunks * n_sums + 1) * sizeof(double));
  double* sums = static_cast<double*>(partial.data());

  const double cycles = plan.cost * n_words * job.n_sets * (job.derivatives() ? 1 : 0.4);
  const int threads = cycles < kThreadCycles ? 1 : team.size();
  const bool share_states =
      plan.wide && threads > 1 &&
      (n_chunks * job.n_sets < threads || state_bytes(plan, kLanes, job.derivatives()) > kMaxPrivateBytes);

  for (int64_t first = 0; first < job.n_sets; first += batch) {
    const int64_t n_sets = std::min(batch, job.n_sets - first), n_tasks = n_sets * n_chunks;
    std::atomic<int64_t> next{0};
    team.for_each(share_states ? 1 : std::min<int64_t>(threads, n_tasks), [&](int64_t) {
      int64_t task = next++;
      if (task >= n_tasks) return;
      Worker worker(plan, job, Crew{team, share_states});
      do {
        const int64_t begin = task % n_chunks * chunk_size, end = std::min(begin + chunk_size, job.n_samples);
        worker.run(first + task / n_chunks, begin, end, sums + task * n_sums);
      } while ((task = next++) < n_tasks);
    });
    for (int64_t set = 0; job.gradient && set < n_sets; ++set) {
      add_up(plan, job, first + set, n_chunks, sums + set * n_chunks * n_sums);
    }
  }
}

}  // namespace
}  // namespace cqnn
