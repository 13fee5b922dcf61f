// One thread's part of a job, a word of samples at a time.
#pragma once

#include "loops.h"
// After loops.h, which supplies the Loops.
#include "../core/samples.h"
#include "amplitudes.h"
#include "curvature.h"

namespace cqnn {
namespace {

constexpr double kCheckpointCycles = 1e6;  // the most work between looks at Ctrl-C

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

int64_t status_words(const Plan& plan) {
  return divide_up((plan.registers.size() + plan.sweeps.size()) * sizeof(Status), sizeof(Word));
}

// Rough processor cycles for one word of samples. Each tangent state costs part of a gradient.
double job_cycles(const Plan& plan, const Reading& reading, const Job& job) {
  return plan.cost * (tangent_words(plan, reading, job) ? 1 + reading.moving.size() / 4 : 1);
}

// Calls body(start, count) for the runs of words in which a forward pass leaves something for the backward
// one: all but the adjoints and the costates. They lie as in a Worker.
CQNN_INLINE void for_each_kept_run(const Plan& plan, auto body) {
  const Layout at(plan, true);
  body(0, at.adjoints);
  body(at.cosines, at.prefixes - at.cosines);
  int64_t start = at.size;
  for (const Register& reg : plan.registers) {
    const int64_t stride = state_stride(reg), size = reg.n_coefficients * stride;
    body(start, size - kStagger);
    body(start + 2 * size, reg.n_states(true) * stride - 2 * size);
    start += reg.n_states(true) * stride;
  }
  body(start, at.size + state_words(plan, true) + status_words(plan) - start);
}

int64_t kept_words(const Plan& plan) {
  int64_t total = 0;
  for_each_kept_run(plan, [&](int64_t, int64_t count) { total += count; });
  return total;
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
    add_slope_derivatives(table, evaluator.adjoints, evaluator.features, d_params);
  }

  CQNN_INLINE void store_gradient(const Evaluator& evaluator, double* to, int64_t stride) const {
    clear(d_params, table.n_params);
    add_param_derivatives(table, evaluator.adjoints, evaluator.features, d_params);
    store(d_params, table.n_params, to, stride);
  }
};

// With `kept` memory, a prediction leaves its forward pass there, and a gradient starts from it.
class Worker {
 public:
  Worker(const Plan& plan, const Reading& reading, const Job& job, void* kept, SampleThreads threads)
      : plan_(plan),
        reading_(reading),
        job_(job),
        loops_{threads},
        cycles_(job_cycles(plan, reading, job)),
        kept_(static_cast<Word*>(kept)),
        kept_words_(kept ? kept_words(plan) : 0),
        derivatives_(job.derivatives() || kept),
        layout_(plan, derivatives_),
        memory_(bytes()),
        states_(memory_.as<Word>() + layout_.size),
        statuses_(states_ + state_words(plan, derivatives_)),
        d_params_(statuses_ + status_words(plan)),
        tangents_(d_params_ + gradient_words()),
        slopes_(reinterpret_cast<double*>(tangents_ + tangent_words(plan, reading, job))),
        evaluator_(plan, loops_, derivatives_, memory_.as<Word>(), states_, statuses()) {}

  // Runs words [begin, end) of one set's samples. `sums` takes their part of the gradient, then of the loss.
  void run(int64_t set, int64_t begin, int64_t end, double* sums) {
    const int n_params = plan_.table.n_params, width = plan_.wide ? 1 : kLanes;
    if (set != bound_set_) {
      bind_slopes(plan_.table, job_.params + set * n_params, slopes_);
      evaluator_.bind(slopes_);
      bound_set_ = set;
    }
    Word loss{};
    if (job_.sums()) clear(d_params_, gradient_words());
    if (job_.kind == Job::kHessian) std::fill_n(sums, count_sums(plan_, job_), 0);
    const int64_t n_words = divide_up(job_.n_samples, width);
    for (int64_t word = begin, sample = begin * width; word < end; ++word, sample += width) {
      const Lanes lanes{int(std::min<int64_t>(width, job_.n_samples - sample)), plan_.table, d_params_};
      if (!kept_ || !job_.derivatives()) start_samples(plan_, job_, set, sample, lanes, evaluator_);
      if (kept_) copy_pass(kept_ + (set * n_words + word) * kept_words_, job_.derivatives());
      if (job_.kind >= Job::kFisher) {
        run_curvature(set, sample, lanes, sums);
      } else if (reading_.low.empty()) {
        finish_samples(plan_, job_, set, sample, lanes, evaluator_, loss);
      } else {
        Amplitudes amplitudes(evaluator_, open_register(), tangents_);
        finish_samples(plan_, job_, set, sample, lanes, amplitudes, loss);
      }
      if ((unchecked_cycles_ += cycles_) < kCheckpointCycles) continue;
      loops_.checkpoint();
      unchecked_cycles_ = 0;
    }
    if (!job_.sums()) return;
    sum_gradient(plan_.table, d_params_, sums);
    sums[n_params] = sum_of_lanes(loss);
  }

 private:
  Status* statuses() const { return reinterpret_cast<Status*>(statuses_); }

  // A job that sums has a derivative for each term's slope, and the others one for each parameter.
  int64_t gradient_words() const { return job_.sums() ? plan_.table.terms.size() : plan_.table.n_params; }

  OpenRegister open_register() const {
    return {plan_, reading_, loops_, memory_.as<Word>() + layout_.values, states_, *statuses()};
  }

  void copy_pass(Word* kept, bool restore) const {
    for_each_kept_run(plan_, [&](int64_t start, int64_t count) {
      Word* own = memory_.as<Word>() + start;
      std::copy_n(restore ? kept : own, count, restore ? own : kept);
      kept += count;
    });
  }

  void run_curvature(int64_t set, int64_t sample, const Lanes& lanes, double* sums) {
    const int64_t m = plan_.n_outputs, P = plan_.table.n_params;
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

  size_t bytes() const {
    const int64_t words = layout_.size + state_words(plan_, derivatives_) + status_words(plan_) +
                          gradient_words() + tangent_words(plan_, reading_, job_);
    return words * sizeof(Word) + plan_.table.terms.size() * sizeof(double);
  }

  const Plan& plan_;
  const Reading& reading_;
  const Job& job_;
  const Loops loops_;
  const double cycles_;
  Word* const kept_;
  const int64_t kept_words_;
  const bool derivatives_;
  const Layout layout_;
  const Scratch memory_;
  Word *const states_, *const statuses_, *const d_params_, *const tangents_;
  double* const slopes_;
  Evaluator evaluator_;
  int64_t bound_set_ = -1;
  double unchecked_cycles_ = 0;
};

}  // namespace
}  // namespace cqnn
