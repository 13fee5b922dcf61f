// The GPU's loops over a state. A sample has one thread or, if kTogether, a whole block.
//
// The threads of a block share out the state's words, and each repeats the rest of the sample's arithmetic.
// Every loop ends at a barrier, and sums are trees of a fixed shape, so results repeat from run to run.
#pragma once

namespace cqnn {
namespace {

constexpr int kBlock = 1 << kBlockBits, kTeamBits = kTogether ? kBlockBits : 0, kTeam = 1 << kTeamBits;

CQNN_INLINE uint32_t rank() { return kTogether ? threadIdx.x : 0; }

CQNN_INLINE void barrier() {
  if constexpr (kTogether) __syncthreads();
}

// Every thread of the block gets the total.
CQNN_INLINE double block_sum(double value) {
  CQNN_UNROLL for (int lanes = 16; lanes; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
  if constexpr (kBlock > 32) {
    __shared__ double of_warp[kBlock / 32];
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = 0;
    CQNN_UNROLL for (int warp = 0; warp < kBlock / 32; ++warp) value += of_warp[warp];
    __syncthreads();
  }
  return value;
}

CQNN_INLINE double team_sum(double value) { return kTogether ? block_sum(value) : value; }

constexpr int64_t state_stride(const Register& reg) { return int64_t(1) << reg.bits; }

// Calls body(i) for this thread's share of 0 … 2^bits − 1.
template <class Body>
CQNN_INLINE void share(int bits, Body body) {
  CQNN_UNROLL for (uint32_t i = rank(); i < 1u << bits; i += kTeam) body(i);
}

// Entry i of op·vector.
CQNN_INLINE Word applied(Op op, const Word* vector, uint32_t i) {
  return flipped(vector[i ^ op.flip], __popc(op.phase & i) & 1);
}

template <int N, bool kBackward>
CQNN_INLINE void run_groups(const Pass& pass, const Word* tangents, Word* state, Word* costate,
                            Word* derivatives, Word& norm) {
  Rotations<N, kBackward> rotations(pass, tangents);
  // The steps that lead to group g are those in its Gray code, and only the last group's differences are new.
  uint64_t cursor = pass.start;
  uint32_t last = 0;
  share(pass.bits - N, [&](uint32_t group) CQNN_INLINED {
    const uint32_t moved = (group ^ last) ^ (group ^ last) >> 1;
    CQNN_UNROLL for (int bit = 0; bit < pass.bits - N; ++bit) cursor ^=
        moved >> bit & 1 ? pass.steps[bit] : 0;
    last = group;
    rotations.run(cursor, state, costate);
  });
  rotations.finish(norm, derivatives);
  CQNN_UNROLL for (int gate = 0; kBackward && gate < N; ++gate) derivatives[gate] =
      team_sum(derivatives[gate]);
}

template <bool kBackward>
CQNN_INLINE void run_pass(const Pass& pass, const Word* tangents, Word* state, Word* costate,
                          Word* derivatives, Word& norm) {
  if (norm > kLargestNorm) {
    const Word factor = normaliser(norm);
    share(pass.bits, [&](uint32_t i) CQNN_INLINED {
      state[i] *= factor;
      if constexpr (kBackward) costate[i] *= factor;
    });
    norm = norm * factor * factor;
    barrier();
  }
  if (pass.size == 3) run_groups<3, kBackward>(pass, tangents, state, costate, derivatives, norm);
  if (pass.size == 2) run_groups<2, kBackward>(pass, tangents, state, costate, derivatives, norm);
  if (pass.size == 1) run_groups<1, kBackward>(pass, tangents, state, costate, derivatives, norm);
  barrier();
}

// Runs the passes that `each` gives, which are the stage's in time order or, backward, in reverse.
template <bool kBackward, class Each>
CQNN_INLINE void run_passes(const Stage& stage, const Word* tangents, Word* state, Word* costate,
                            Word* results, Word& norm, Each each) {
  int first = stage.first + kBackward * stage.ops.size();
  each([&](const Pass& pass) CQNN_INLINED {
    first -= kBackward * pass.size;
    run_pass<kBackward>(pass, tangents + first, state, costate, kBackward ? results + first : nullptr, norm);
    first += !kBackward * pass.size;
  });
}

// Calls body on `kCount` passes of the pool, from kPass on in steps of kStep, each as a constant.
template <int kPass, int kCount, int kStep, class Body>
CQNN_INLINE void each_constant_pass(Body body) {
  if constexpr (kCount > 0) {
    constexpr Pass pass = pool<Pass>()[kPass];
    body(pass);
    each_constant_pass<kPass + kStep, kCount - 1, kStep>(body);
  }
}

// In a small plan, each stage has code of its own. All its indices are constants, so the state is in
// registers.
template <bool kBackward, int kRegister = 0>
CQNN_INLINE void run_stage(const Stage& stage, const Word* tangents, Word* state, Word* costate,
                           Word* results, Word& norm) {
  if constexpr (!kUnrolled) {
    run_passes<kBackward>(stage, tangents, state, costate, results, norm, [&](auto body) CQNN_INLINED {
      for (int n = stage.passes.size(), i = 0; i < n; ++i) body(stage.passes[kBackward ? n - 1 - i : i]);
    });
  } else if constexpr (kRegister < kPlan.registers.size()) {
    constexpr Sweep sweep = kPlan.registers[kRegister].rotations;
    if constexpr (sweep.size() > 0) {
      constexpr Stage own = sweep[0];
      constexpr int kCount = own.passes.size(), kStart = own.passes.first + kBackward * (kCount - 1);
      if (stage.first == own.first) {
        Word v[1 << own.bits], w[1 << own.bits];
        share(own.bits, [&](uint32_t i) CQNN_INLINED {
          v[i] = kBackward ? state[i] : i == 0, w[i] = kBackward ? costate[i] : 0;
        });
        run_passes<kBackward>(own, tangents, v, w, results, norm, [](auto body) CQNN_INLINED {
          each_constant_pass<kStart, kCount, kBackward ? -1 : 1>(body);
        });
        if constexpr (!kBackward) share(own.bits, [&](uint32_t i) CQNN_INLINED { state[i] = v[i]; });
      }
    }
    run_stage<kBackward, kRegister + 1>(stage, tangents, state, costate, results, norm);
  }
}

// The same four loops as in csrc/kernel/loops.h. No register is wide, so each has one stage of rotations at
// most.
struct Loops {
  CQNN_INLINE Word evolve(const Register& reg, const Word* tangents, Word* state) const {
    share(reg.bits, [&](uint32_t i) CQNN_INLINED { state[i] = i == 0; });
    barrier();
    Word norm = 1;
    for (const Stage& stage : reg.rotations) run_stage<false>(stage, tangents, state, nullptr, nullptr, norm);
    return norm;
  }

  CQNN_INLINE Word unwind(const Stage& stage, const Word* tangents, Word* state, Word* costate, Word* results,
                          Word norm) const {
    run_stage<true>(stage, tangents, state, costate, results, norm);
    return norm;
  }

  CQNN_INLINE void measure(const Stage& stage, const Word* bra, const Word* ket, Word* results) const {
    for (int k = 0; k < stage.ops.size(); ++k) {
      Word sum = 0;
      for (uint32_t i = rank(); i < 1u << stage.bits; i += kTeam)
        sum += bra[i] * applied(stage.ops[k], ket, i);
      results[stage.first + k] = team_sum(sum);
    }
    barrier();
  }

  CQNN_INLINE void apply(const Stage& stage, const Word* weights, const Word* in, Word* out, bool add) const {
    for (uint32_t i = rank(); i < 1u << stage.bits; i += kTeam) {
      Word sum = add ? out[i] : 0;
      for (int k = 0; k < stage.ops.size(); ++k)
        sum += weights[stage.first + k] * applied(stage.ops[k], in, i);
      out[i] = sum;
    }
    barrier();
  }
};

}  // namespace
}  // namespace cqnn
