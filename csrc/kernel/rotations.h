// Pauli rotations on a real vector.
//
// With A = −iP, a rotation is cos(θ/2)·(1 + tan(θ/2)·A). Only the second factor is applied, which costs one
// multiply-add per word; `norm` tracks the squared length that the vector gains from that.
#pragma once

#include "word.h"

namespace cqnn {
namespace {

CQNN_INLINE void shear(Word& a, Word& b, Word tangent) {
  const Word old_a = a;
  a -= tangent * b;
  b += tangent * old_a;
}

// Applies a pass's N rotations to the state. Backward, it undoes them in both the state and the costate, and
// leaves ⟨costate|A|state⟩ in `derivatives`.
template <int N, bool kBackward>
CQNN_INLINE void run_pass(const Pass& pass, const Word* tangents, Word* state, Word* costate,
                          Word* derivatives, Word& norm) {
  constexpr int kGroup = 1 << N;
  Word t[N], sums[N] = {};
  CQNN_UNROLL for (int gate = 0; gate < N; ++gate) t[gate] = kBackward ? -tangents[gate] : tangents[gate];
  size_t offsets[kGroup] = {};
  CQNN_UNROLL for (int e = 1; e < kGroup; ++e) offsets[e] = pass.offsets[e] * sizeof(Word);
  const auto at = [](Word* words, size_t byte) -> Word& { return *(Word*)((char*)words + byte); };

  uint64_t cursor = pass.start;
  for (uint32_t group = 1, groups = 1u << (pass.bits - N);; ++group) {
    const size_t base = uint32_t(cursor) * sizeof(Word);
    Word v[kGroup], w[kGroup];
    CQNN_UNROLL for (int e = 0; e < kGroup; ++e) {
      v[e] = at(state, base ^ offsets[e]);
      if constexpr (kBackward) w[e] = at(costate, base ^ offsets[e]);
    }
    CQNN_UNROLL for (int step = 0; step < N; ++step) {
      const int gate = kBackward ? N - 1 - step : step, bit = 1 << gate;
      const uint64_t* signs = kSigns[cursor >> (32 + 4 * gate) & 15].data();
      CQNN_UNROLL for (int pair = 0; pair < kGroup / 2; ++pair) {
        const int a = pair + (pair & -bit), b = a + bit;
        const Word tangent = flipped(t[gate], signs[pair]);
        if constexpr (kBackward) {
          sums[gate] += flipped(w[b] * v[a] - w[a] * v[b], signs[pair]);
          shear(w[a], w[b], tangent);
        }
        shear(v[a], v[b], tangent);
      }
    }
    CQNN_UNROLL for (int e = 0; e < kGroup; ++e) {
      at(state, base ^ offsets[e]) = v[e];
      if constexpr (kBackward) at(costate, base ^ offsets[e]) = w[e];
    }
    if (group == groups) break;
    cursor ^= pass.steps[__builtin_ctz(group)];
  }

  CQNN_UNROLL for (int step = 0; step < N; ++step) {
    const int gate = kBackward ? N - 1 - step : step;
    if constexpr (kBackward) derivatives[gate] = sums[gate] / norm;
    norm *= 1 + t[gate] * t[gate];
  }
}

// A tangent is below 1e19, so one pass cannot take a norm from here to overflow.
constexpr double kLargestNorm = 1e60;

// Brings the norm near 1. The factor is a power of two, so results do not depend on when this happens.
__attribute__((noinline)) Word rescale(Word norm, int bits, Word* state, Word* costate) {
  const Word factor = 1 / Word((Bits(norm) / 2 + Bits(broadcast(1)) / 2) & kExponentBits);
  for (Word* words : {state, costate}) {
    for (int64_t i = 0; words && i < int64_t(1) << bits; ++i) words[i] *= factor;
  }
  return norm * factor * factor;
}

template <bool kBackward>
CQNN_INLINE void run_pass(const Pass& pass, const Word* tangents, Word* state, Word* costate,
                          Word* derivatives, Word& norm) {
  if (any_above(norm, kLargestNorm)) [[unlikely]] {
    norm = rescale(norm, pass.bits, state, costate);
  }
  if (pass.size == 3) return run_pass<3, kBackward>(pass, tangents, state, costate, derivatives, norm);
  if (pass.size == 2) return run_pass<2, kBackward>(pass, tangents, state, costate, derivatives, norm);
  run_pass<1, kBackward>(pass, tangents, state, costate, derivatives, norm);
}

// Runs a stage on a state of which `filled` words are set and the rest stand for zero. Returns the new norm.
Word apply_rotations(const Stage& stage, const Word* tangents, Word* state, int64_t filled, Word norm) {
  const auto fill = [&](int bits) {
    if (const int64_t size = int64_t(1) << bits; size > filled) {
      clear(state + filled, size - filled);
      filled = size;
    }
  };
  for (const Pass& pass : stage.passes) {
    fill(pass.bits);
    run_pass<false>(pass, tangents, state, nullptr, nullptr, norm);
    tangents += pass.size;
  }
  fill(stage.tile_bits());
  return norm;
}

// Where the state was still zero, the costate has no effect on earlier derivatives, so both shrink together.
Word undo_rotations(const Stage& stage, const Word* tangents, Word* state, Word* costate, Word* derivatives,
                    Word norm) {
  size_t first = stage.ops.size();
  for (auto pass = stage.passes.rbegin(); pass != stage.passes.rend(); ++pass) {
    first -= pass->size;
    run_pass<true>(*pass, tangents + first, state, costate, derivatives + first, norm);
  }
  return norm;
}

}  // namespace
}  // namespace cqnn
