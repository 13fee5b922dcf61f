// What a derivative adds to a rotation: to += Σ weight·A·from, between two of a state's Taylor coefficients.
#pragma once

#include "passes.h"

namespace cqnn {
namespace {

// The coefficients that a shear joins, in the state and in the costate.
struct Sheared {
  Word *from, *to, *co_from, *co_to;
};

// A pass's N generators. Backward, it undoes them, takes the costate back, and finds ⟨costate|A|state⟩.
template <int N, bool kBackward>
CQNN_INLINE void shear_groups(const Pass& pass, const Word* weights, Sheared at, Word* overlaps, Word scale) {
  constexpr int kGroup = 1 << N;
  uint64_t offsets[kGroup] = {};
  CQNN_UNROLL for (int e = 1; e < kGroup; ++e) offsets[e] = pass.offsets[e] * sizeof(Word);
  Word sums[N] = {};
  for_each_group(pass, [&](uint64_t cursor) CQNN_INLINED {
    const auto word = [&](Word* vector, int e) CQNN_INLINED -> Word& {
      return at_byte(vector, uint32_t(cursor) * sizeof(Word) ^ offsets[e]);
    };
    // Both undoing a shear and transposing it negate its weights.
    const auto add = [&](const Word* in, Word* out) CQNN_INLINED {
      Word v[kGroup];
      CQNN_UNROLL for (int e = 0; e < kGroup; ++e) v[e] = word(out, e);
      for_each_pair<N>(cursor, [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
        const Word weight = kBackward ? -flipped(weights[gate], sign) : flipped(weights[gate], sign);
        v[a] -= weight * in[b];
        v[b] += weight * in[a];
      });
      CQNN_UNROLL for (int e = 0; e < kGroup; ++e) word(out, e) = v[e];
    };
    Word from[kGroup], co_to[kGroup];
    CQNN_UNROLL for (int e = 0; e < kGroup; ++e) from[e] = word(at.from, e);
    add(from, at.to);
    if constexpr (kBackward) {
      CQNN_UNROLL for (int e = 0; e < kGroup; ++e) co_to[e] = word(at.co_to, e);
      for_each_pair<N>(cursor, [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
        sums[gate] += flipped(co_to[b] * from[a] - co_to[a] * from[b], sign);
      });
      add(co_to, at.co_from);
    }
  });
  CQNN_UNROLL for (int gate = 0; kBackward && gate < N; ++gate) overlaps[gate] = scale * sums[gate];
}

// The generators only add up, so their order does not matter.
template <bool kBackward>
CQNN_INLINE void run_shear(const Stage& stage, const Word* weights, Sheared at, Word* overlaps, Word scale) {
  for (const Pass& pass : stage.passes) {
    if (pass.size == 3) shear_groups<3, kBackward>(pass, weights, at, overlaps, scale);
    if (pass.size == 2) shear_groups<2, kBackward>(pass, weights, at, overlaps, scale);
    if (pass.size == 1) shear_groups<1, kBackward>(pass, weights, at, overlaps, scale);
    weights += pass.size;
    if constexpr (kBackward) overlaps += pass.size;
  }
}

}  // namespace
}  // namespace cqnn
