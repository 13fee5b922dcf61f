// Pauli rotations on a real vector.
//
// With A = −iP, a rotation is cos(θ/2)·(1 + tan(θ/2)·A). Only the second factor is applied, which costs one
// multiply-add per word; a `norm` tracks the squared length that the vector gains from that.
#pragma once

#include "groups.h"

namespace cqnn {
namespace {

CQNN_INLINE void turn(Word& a, Word& b, Word tangent) {
  const Word old_a = a;
  a -= tangent * b;
  b += tangent * old_a;
}

// A pass's rotations. Backward, it undoes them in both the state and the costate, and finds their
// derivatives ⟨costate|A|state⟩.
template <uint32_t kShape, bool kBackward>
class Rotations {
 public:
  CQNN_INLINE Rotations(const Pass& pass, const Word* tangents) : group_(pass) {
    CQNN_UNROLL for (int gate = 0; gate < N; ++gate) tangents_[gate] = tangents[gate];
  }

  // Runs on the group of words that the cursor points to. The first gates are applied as the words come in
  // and the last as they go out, so that arithmetic and memory are busy at once.
  CQNN_INLINE void run(uint64_t cursor, Word* state, Word* costate) {
    group_.template walk<kBackward>(cursor, [&]<int kStep>(int e, uint64_t byte) CQNN_INLINED {
      v_[e] = at_byte(state, byte);
      if constexpr (kBackward) w_[e] = at_byte(costate, byte);
      if constexpr ((kStep + 1) % kBlock == 0)
        apply<0, kEarly, kBackward, kStep + 1 - kBlock, kStep + 1>(cursor);
    });
    apply<kEarly, N - kLate, kBackward, 0, kSize>(cursor);
    group_.template walk<!kBackward>(cursor, [&]<int kStep>(int e, uint64_t byte) CQNN_INLINED {
      if constexpr (kStep % kBlock == 0) apply<N - kLate, N, !kBackward, kStep, kStep + kBlock>(cursor);
      at_byte(state, byte) = v_[e];
      if constexpr (kBackward) at_byte(costate, byte) = w_[e];
    });
  }

  // After the last group: updates the norm, and writes the derivatives from the groups that were run.
  CQNN_INLINE void finish(Word& norm, Word* derivatives) const {
    CQNN_UNROLL for (int gate = 0; gate < N; ++gate) norm *= growth(gate);
    if constexpr (kBackward) {
      // Each sum was taken before its own gate and the earlier ones were undone, so one division serves all.
      Word scale = 1 / norm;
      CQNN_UNROLL for (int gate = 0; gate < N; ++gate) derivatives[gate] =
          sums_[gate] * (scale *= growth(gate));
    }
  }

 private:
  static constexpr int N = Group<kShape>::kGates, kSize = Group<kShape>::kSize;
  static constexpr int kEarly = N < 4 ? N / 2 : 2, kLate = N < 3 ? 1 : 2, kBlock = N < 2 ? 2 : 4;

  // Some of the gates, counted in the order that they run, on the words of some steps of a walk.
  template <int kFirst, int kLast, bool kFromLast, int kBegin, int kEnd>
  CQNN_INLINE void apply(uint64_t cursor) {
    const auto turn_pair = [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
      const Word tangent = flipped(tangents_[gate], sign);
      if constexpr (kBackward) {
        sums_[gate] += flipped(w_[b] * v_[a] - w_[a] * v_[b], sign);
        turn(w_[b], w_[a], tangent);
        turn(v_[b], v_[a], tangent);
      } else {
        turn(v_[a], v_[b], tangent);
      }
    };
    unrolled<kFirst, kLast>([&]<int k>() CQNN_INLINED {
      Group<kShape>::template for_each_pair<kBackward ? N - 1 - k : k, kFromLast, kBegin, kEnd>(cursor,
                                                                                                turn_pair);
    });
  }

  CQNN_INLINE Word growth(int gate) const { return 1 + tangents_[gate] * tangents_[gate]; }

  const Group<kShape> group_;
  Word tangents_[N], sums_[N] = {};
  Word v_[kSize], w_[kSize];  // the group, in the state and in the costate
};

// A tangent is below 1e19, so one pass of six cannot take a norm from here to overflow.
constexpr double kLargestNorm = 1e60;

// The factor on a vector that brings its norm near 1. It is a power of two, so results do not depend on when
// it is applied.
CQNN_INLINE Word normaliser(Word norm) {
  constexpr uint64_t kExponent = uint64_t(0x7ff) << 52;
  return 1 / word_of((bits_of(norm) / 2 + bits_of(broadcast(1)) / 2) & kExponent);
}

}  // namespace
}  // namespace cqnn
