// The CUDA kernel for one plan and one kind of job. cqnn/engines/cuda/source.py puts kPlan and the constants
// of launch.py ahead of it.
#pragma once

namespace cqnn {
namespace {

constexpr bool kDerivatives = kKind != Job::kPredict;
constexpr int kParams = kPlan.table.n_params;
static_assert(kValueWords >= Layout(kPlan, kDerivatives).size &&
              kStateWords >= state_words(kPlan, kDerivatives));

// A block's samples, which are in its first `count` lanes. The others run on copies of the first.
struct Lanes {
  int count;
  double* d_params;  // the block's sums

  CQNN_INLINE Word used(Word word) const { return lane() < count ? word : 0; }
  CQNN_INLINE Word load(const double* from, int64_t stride) const {
    return from[lane() < count ? lane() * stride : 0];
  }

  CQNN_INLINE void store(const Word* words, int n_words, double* to, int64_t stride) const {
    if (lane() >= count) return;
    for (uint32_t i = team_rank(); i < n_words; i += kTeam) to[lane() * stride + i] = words[i];
  }

  // For these, a thread takes a parameter in every lane, so that neighbours write to neighbouring words.
  CQNN_INLINE void add_gradient(const Evaluator& evaluator) const {
    share_across_lanes(block_rank() ? 0 : kParams,
                       [&](int p) { d_params[p] += derivative(evaluator, p, 0, kLanes); });
  }

  CQNN_INLINE void store_gradient(const Evaluator& evaluator, double* to, int64_t stride) const {
    share_across_lanes(block_rank() ? 0 : kParams, [&](int p) {
      for (int l = 0; l < count; ++l) to[l * stride + p] = derivative(evaluator, p, l, 1);
    });
  }

  // The sum of a parameter's derivatives in some lanes.
  static CQNN_INLINE double derivative(const Evaluator& evaluator, int p, int first_lane, int n_lanes) {
    double sum = 0;
    for (int t = kPlan.table.first_trainable[p]; t < kPlan.table.first_trainable[p + 1]; ++t) {
      const SlotTerm term = kPlan.table.trainable[t];
      CQNN_UNROLL for (int l = first_lane; l < first_lane + n_lanes; ++l) {
        sum += param_derivative(term, in_lane(l, evaluator.adjoints), in_lane(l, evaluator.features));
      }
    }
    return sum;
  }
};

}  // namespace

extern __shared__ Word shared_words[];

// Each parameter set's samples are dealt into n_pieces, which teams take in turn, a block's lanes at a time.
// A job that sums adds each piece's gradient and then its loss to `sums`, which starts as zeros. So does
// `counters`, which has the overflow flag and then each team's arrivals at barriers.
extern "C" __global__ void __launch_bounds__(kBlock, kBlocksPerProcessor)
    run(int64_t n_sets, int64_t n_samples, int64_t n_pieces, int64_t stacked, const double* params,
        const double* features, const double* given, double* outputs, double* rows, double* sums,
        double* workspace, uint32_t* counters) {
  const Job job{kKind, n_sets, n_samples, params, features, given, outputs, rows, stacked != 0};
  const int64_t team = blockIdx.x / kTeamBlocks, n_teams = gridDim.x / kTeamBlocks;
  if (threadIdx.x == 0) overflow_flag = counters;
  __syncthreads();

  // A team's workspace has whichever of these are in device memory: states, values, and the exchange.
  Word own_states[kInRegisters ? kStateWords : 1];
  Word* const device_states = workspace + team * kWorkspaceWords;
  Word* const device_values = device_states + kStatesOnDevice * kLanes * kStateWords;
  Word* const exchange = device_values + kValuesOnDevice * kTeamBlocks * kLanes * kValueWords;
  Word* const shared_states = shared_words + !kValuesOnDevice * kLanes * kValueWords;
  Word* const values = kValuesOnDevice ? device_values + block_rank() * kValueWords : shared_words;
  Word* const states = (kStatesOnDevice ? device_states : shared_states) + lane() * kStateWords;
  Status statuses[kPlan.registers.size() + 1];
  Evaluator evaluator(kPlan, Loops{{counters + 1 + team, exchange}}, kDerivatives,
                      values + lane() * kValueWords, kInRegisters ? own_states : states, statuses);

  for (int64_t task = team; task < n_sets * n_pieces; task += n_teams) {
    const int64_t set = task / n_pieces;
    double* const own_sums = job.sums() ? sums + task * (kParams + 1) : nullptr;
    Word loss[1] = {};
    evaluator.bind(Slopes{params + set * kParams});
    for (int64_t sample = task % n_pieces * kLanes; sample < n_samples; sample += n_pieces * kLanes) {
      const Lanes lanes{int(n_samples - sample < kLanes ? n_samples - sample : kLanes), own_sums};
      start_samples(kPlan, job, set, sample, lanes, evaluator);
      finish_samples(kPlan, job, set, sample, lanes, evaluator, loss[0]);
    }
    if (kKind == Job::kLoss && block_rank() == 0) write_sums<kBlock>(loss, own_sums + kParams);
  }
}

}  // namespace cqnn
