// The CUDA kernel for one plan and one kind of job. cqnn/engines/cuda/source.py puts kPlan and the other
// constants ahead of it.
#pragma once

namespace cqnn {
namespace {

struct Lanes {
  CQNN_INLINE Word used(Word word) const { return word; }
  CQNN_INLINE Word load(const double* from, int64_t) const { return *from; }

  CQNN_INLINE void store(const Word* words, int64_t n_words, double* to, int64_t) const {
    if (rank() != 0) return;
    for (int64_t i = 0; i < n_words; ++i) to[i] = words[i];
  }
};

constexpr bool kDerivatives = kKind != Job::kPredict;
static_assert(kOwnWords >= Layout(kPlan, kDerivatives).size &&
              kStateWords == state_words(kPlan, kDerivatives));

}  // namespace

extern __shared__ Word shared_states[];

// Each parameter set's samples are dealt into n_pieces, and blocks take the pieces in turn. A job that sums
// writes each piece's gradient and then its loss to `sums`. The workspace has a part for each block, with
// whatever is kept in device memory.
extern "C" __global__ void __launch_bounds__(kBlock, 1)
    run(int64_t n_sets, int64_t n_samples, int64_t n_pieces, const double* params, const double* features,
        const double* given, double* outputs, double* rows, double* sums, double* workspace) {
  const Job job{kKind, n_sets, n_samples, params, features, given, outputs, rows};
  Word own[kOwnInWorkspace ? 1 : kOwnWords], own_states[kTogether ? 1 : kStateWords + 1];
  workspace += blockIdx.x * kWorkspaceWords;
  Word* states = !kTogether           ? own_states
                 : kStatesInWorkspace ? workspace + kWorkspaceWords - kStateWords
                                      : shared_states;
  Evaluator evaluator(kPlan, Loops{}, kDerivatives,
                      kOwnInWorkspace ? workspace + threadIdx.x * kOwnWords : own, states);

  constexpr int P = kPlan.table.n_params, kSamples = kBlock / kTeam;
  for (int64_t task = blockIdx.x; task < n_sets * n_pieces; task += gridDim.x) {
    const int64_t set = task / n_pieces, first = task % n_pieces * kSamples + threadIdx.x / kTeam;
    Word loss = 0;
    if (job.sums()) clear(evaluator.d_params, P);
    evaluator.bind(params + set * P);
    for (int64_t sample = first; sample < n_samples; sample += n_pieces * kSamples) {
      run_samples(kPlan, job, set, sample, Lanes{}, evaluator, loss);
    }
    if (!job.sums()) continue;
    const auto write = [&](int index, Word part) {
      const Word total = kTogether ? part : block_sum(part);
      if (threadIdx.x == 0) sums[task * (P + 1) + index] = total;
    };
    for (int p = 0; p < P; ++p) write(p, evaluator.d_params[p]);
    write(P, loss);
  }
}

}  // namespace cqnn
