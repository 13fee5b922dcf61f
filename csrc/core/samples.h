// What each kind of job does with one word of samples.
#pragma once

#include "evaluator.h"

namespace cqnn {
namespace {

// The forward pass. `lanes` moves words from and to arrays whose samples lie `stride` apart.
template <class Lanes>
CQNN_INLINE void start_samples(const Plan& plan, const Job& job, int64_t set, int64_t sample,
                               const Lanes& lanes, Evaluator& evaluator) {
  const int64_t F = plan.table.n_features, input = job.stacked ? set * job.n_samples + sample : sample;
  share(F, [&](int f) { evaluator.features[f] = lanes.load(job.features + input * F + f, F); });
  evaluator.run_forward();
}

// The rest. A job that sums gives `lanes` its part of the gradient, and adds that of Σ (F − y)² to `loss`.
// For kLoss, the gradient is that of half this sum.
template <class Lanes, class AnyEvaluator>
CQNN_INLINE void finish_samples(const Plan& plan, const Job& job, int64_t set, int64_t sample,
                                const Lanes& lanes, AnyEvaluator& evaluator, Word& loss) {
  const int64_t m = plan.n_outputs, P = plan.table.n_params, F = plan.table.n_features;
  const int64_t row = set * job.n_samples + sample, input = job.stacked ? row : sample;

  if (job.sums()) {
    evaluator.run_backward([&](int i) {
      if (job.has_cotangent()) return lanes.used(lanes.load(job.given + row * m + i, m));
      const Word residual = lanes.used(evaluator.output(i) - lanes.load(job.given + input * m + i, m));
      loss += residual * residual;
      return residual;
    });
    lanes.add_gradient(evaluator);
    if (job.kind != Job::kVjp) return;
    evaluator.find_d_features();
    return lanes.store(evaluator.d_features, F, job.rows + row * F, F);
  }

  for (int i = 0; job.kind != Job::kFeatureGradient && i < m; ++i) {
    const Word output = evaluator.output(i);
    lanes.store(&output, 1, job.outputs + row * m + i, m);
  }
  for (int i = 0; job.derivatives() && i < m; ++i) {
    evaluator.differentiate_output(i);
    if (job.kind == Job::kJacobian) {
      lanes.store_gradient(evaluator, job.rows + (row * m + i) * P, m * P);
    } else {
      evaluator.find_d_features();
      lanes.store(evaluator.d_features, F, job.rows + (row * m + i) * F, m * F);
    }
  }
}

}  // namespace
}  // namespace cqnn
