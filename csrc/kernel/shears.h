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
template <uint32_t kShape, bool kBackward>
CQNN_INLINE void shear_groups(const Pass& pass, const Word* weights, Sheared at, Word* overlaps, Word scale) {
  const Group<kShape> group(pass);
  constexpr int N = Group<kShape>::kGates;
  Word sums[N] = {};
  for_each_group(pass, [&](uint64_t cursor) CQNN_INLINED {
    const auto load = [&](Word* vector, Word* words) CQNN_INLINED {
      group.walk(cursor, [&]<int>(int e, uint64_t byte) CQNN_INLINED { words[e] = at_byte(vector, byte); });
    };
    const auto for_each_pair = [&](auto body) CQNN_INLINED {
      unrolled<0, N>([&]<int kGate>() CQNN_INLINED { group.template for_each_pair<kGate>(cursor, body); });
    };
    // Both undoing a shear and transposing it negate its weights.
    const auto add = [&](const Word* in, Word* out) CQNN_INLINED {
      Word v[group.kSize];
      load(out, v);
      for_each_pair([&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
        const Word weight = kBackward ? -flipped(weights[gate], sign) : flipped(weights[gate], sign);
        v[a] -= weight * in[b];
        v[b] += weight * in[a];
      });
      group.walk(cursor, [&]<int>(int e, uint64_t byte) CQNN_INLINED { at_byte(out, byte) = v[e]; });
    };
    Word from[group.kSize], co_to[group.kSize];
    load(at.from, from);
    add(from, at.to);
    if constexpr (kBackward) {
      load(at.co_to, co_to);
      for_each_pair([&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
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
    with_shape<kPlainShapes>(pass, [&]<uint32_t kShape>() CQNN_INLINED {
      shear_groups<kShape, kBackward>(pass, weights, at, overlaps, scale);
    });
    weights += pass.flips.size();
    if constexpr (kBackward) overlaps += pass.flips.size();
  }
}

}  // namespace
}  // namespace cqnn
