// Sharing a job's samples among threads. Sums run over fixed chunks in a fixed order, so that they depend
// neither on the number of threads nor on the other parameter sets.
#pragma once

#include "loops.h"
// After loops.h, which supplies the Loops.
#include "../core/samples.h"
#include "amplitudes.h"
#include "curvature.h"

namespace cqnn {
namespace {

constexpr double kChunkCycles = 8e3;       // the least work that is worth a task
constexpr double kCyclesPerSum = 600;      // the least work for each sum that a task ends with
constexpr double kThreadCycles = 1.6e4;    // the least work that is worth a second thread
constexpr double kCheckpointCycles = 1e6;  // the most work between looks at Ctrl-C
constexpr int64_t kMaxChunks = 256, kMaxPartialSums = 1 << 20;

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// What a job needs for tangent states, after the plan's own states.
int64_t tangent_words(const Plan& plan, const Reading& reading, const Job& job) {
  if (job.kind >= Job::kFisher) return Curvature::words(plan, reading, job.kind == Job::kHessian);
  return job.derivatives() && !job.sums() ? Tangents::words(plan, reading, 1) : 0;
}

double state_bytes(const Plan& plan, const Reading& reading, const Job& job) {
  return double(state_words(plan, job.derivatives()) + tangent_words(plan, reading, job)) * sizeof(Word);
}

// The numbers that a job sums over its samples: a gradient and a loss, or a Hessian.
int64_t count_sums(const Plan& plan, const Job& job) {
  const int64_t n_params = plan.table.n_params;
  return job.kind == Job::kHessian ? n_params * n_params : job.sums() ? n_params + 1 : 0;
}

// Rough processor cycles for one word of samples. Each tangent state costs part of a gradient.
double job_cycles(const Plan& plan, const Reading& reading, const Job& job) {
  return plan.cost * (tangent_words(plan, reading, job) ? 1 + reading.moving.size() / 4 : 1);
}

// The first `count` lanes hold samples, and the others copies of the first, which is in every formula's
// domain.
struct Lanes {
  int count;
  const SlotTerms& table;
  Word* d_params;

  CQNN_INLINE Word used(Word word) const {
    return count == kLanes ? word : from_lanes([&](int l) { return l < count ? word[l] : 0; });
  }

  CQNN_INLINE Word load(const double* from, int64_t stride) const {
    if (count < kLanes) return from_lanes([&](int l) { return from[l < count ? l * stride : 0]; });
    if (stride != 1) return from_lanes([&](int l) { return from[l * stride]; });
    Word word;
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  CQNN_INLINE void store(const Word* words, int64_t n_words, double* to, int64_t stride) const {
    for (int l = 0; l < count; ++l, to += stride) {
      for (int64_t i = 0; i < n_words; ++i) to[i] = words[i][l];
    }
  }

  CQNN_INLINE void add_gradient(const Evaluator& evaluator) const {
    add_param_derivatives(table, evaluator.adjoints, evaluator.features, d_params);
  }

  CQNN_INLINE void store_gradient(const Evaluator& evaluator, double* to, int64_t stride) const {
    clear(d_params, table.n_params);
    add_gradient(evaluator);
    store(d_params, table.n_params, to, stride);
  }
};

// One thread's part of a job.
class Worker {
 public:
  Worker(const Plan& plan, const Reading& reading, const Job& job, SampleThreads threads)
      : plan_(plan),
        reading_(reading),
        job_(job),
        loops_{threads},
        cycles_(job_cycles(plan, reading, job)),
        memory_(bytes(plan, job.derivatives()) + tangent_words(plan, reading, job) * sizeof(Word)),
        d_params_(memory_.as<Word>() + Layout(plan, job.derivatives()).size),
        states_(d_params_ + plan.table.n_params),
        tangents_(states_ + state_words(plan, job.derivatives())),
        statuses_(reinterpret_cast<Status*>(tangents_ + tangent_words(plan, reading, job))),
        slopes_(reinterpret_cast<double*>(statuses_ + n_statuses(plan))),
        evaluator_(plan, loops_, job.derivatives(), memory_.as<Word>(), states_, statuses_) {}

  // Runs words [begin, end) of one set's samples. `sums` takes their part of the gradient, then of the loss.
  void run(int64_t set, int64_t begin, int64_t end, double* sums) {
    const int n_params = plan_.table.n_params, width = plan_.wide ? 1 : kLanes;
    if (set != bound_set_) {
      bind_slopes(plan_.table, job_.params + set * n_params, slopes_);
      evaluator_.bind(slopes_);
      bound_set_ = set;
    }
    Word loss{};
    if (job_.sums()) clear(d_params_, n_params);
    if (job_.kind == Job::kHessian) std::fill_n(sums, count_sums(plan_, job_), 0);
    for (int64_t sample = begin * width; sample < end * width; sample += width) {
      const Lanes lanes{int(std::min<int64_t>(width, job_.n_samples - sample)), plan_.table, d_params_};
      if (job_.kind >= Job::kFisher) {
        run_curvature(set, sample, lanes, sums);
      } else if (reading_.low.empty()) {
        run_samples(plan_, job_, set, sample, lanes, evaluator_, loss);
      } else {
        Amplitudes amplitudes(evaluator_, open_register(), tangents_);
        run_samples(plan_, job_, set, sample, lanes, amplitudes, loss);
      }
      if ((unchecked_cycles_ += cycles_) < kCheckpointCycles) continue;
      loops_.checkpoint();
      unchecked_cycles_ = 0;
    }
    if (!job_.sums()) return;
    for (int p = 0; p < n_params; ++p) sums[p] = sum_of_lanes(d_params_[p]);
    sums[n_params] = sum_of_lanes(loss);
  }

 private:
  OpenRegister open_register() const {
    return {plan_,   reading_,  loops_, memory_.as<Word>() + Layout(plan_, job_.derivatives()).values,
            states_, *statuses_};
  }

  void run_curvature(int64_t set, int64_t sample, const Lanes& lanes, double* sums) {
    const int64_t m = plan_.n_outputs, P = plan_.table.n_params, F = plan_.table.n_features;
    for (int f = 0; f < F; ++f) evaluator_.features[f] = lanes.load(job_.features + sample * F + f, F);
    evaluator_.run_forward();
    Curvature curvature(evaluator_, open_register(), tangents_, job_.kind == Job::kHessian);
    if (job_.kind == Job::kFisher) {
      double* rows = job_.rows + (set * job_.n_samples + sample) * P * P;
      curvature.find_fisher();
      curvature.for_each_row(true, d_params_, [&](int p) { lanes.store(d_params_, P, rows + p * P, P * P); });
      return;
    }
    curvature.find_hessian(
        [&](int i) { return evaluator_.output(i) - lanes.load(job_.given + sample * m + i, m); });
    curvature.for_each_row(false, d_params_, [&](int p) {
      for (int q = p; q < P; ++q) sums[p * P + q] += sum_of_lanes(lanes.used(d_params_[q]));
    });
  }

  static size_t n_statuses(const Plan& plan) { return plan.registers.size() + plan.sweeps.size(); }

  static size_t bytes(const Plan& plan, bool derivatives) {
    const int64_t words =
        Layout(plan, derivatives).size + plan.table.n_params + state_words(plan, derivatives);
    return words * sizeof(Word) + n_statuses(plan) * sizeof(Status) +
           plan.table.terms.size() * sizeof(double);
  }

  const Plan& plan_;
  const Reading& reading_;
  const Job& job_;
  const Loops loops_;
  const double cycles_;
  const Scratch memory_;
  Word *const d_params_, *const states_, *const tangents_;
  Status* const statuses_;
  double* const slopes_;
  Evaluator evaluator_;
  int64_t bound_set_ = -1;
  double unchecked_cycles_ = 0;
};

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

// A thread's own run of tasks. It goes on to the others' when that is done.
struct alignas(kApart) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

void run_job(const Plan& plan, const Reading& reading, const Job& job, Sums sums, Team& team) {
  const int64_t n_words = divide_up(job.n_samples, plan.wide ? 1 : kLanes), n_sums = count_sums(plan, job);
  const double cost = job_cycles(plan, reading, job) * (job.derivatives() ? 1 : 0.4);
  const int64_t n_chunks = count_chunks(n_words, cost, n_sums);
  const int threads = cost * n_words * job.n_sets < kThreadCycles ? 1 : team.size();
  const bool share_states =
      plan.wide && threads > 1 &&
      (n_chunks * job.n_sets < threads || state_bytes(plan, reading, job) > kMaxPrivateBytes);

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
      Worker worker(plan, reading, job, SampleThreads{team, share_states});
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
