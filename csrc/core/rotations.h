// Pauli rotations on a real vector.
//
// With A = −iP, a rotation is cos(θ/2)·(1 + tan(θ/2)·A). Only the second factor is applied, which costs one
// multiply-add per word; a `norm` tracks the squared length that the vector gains from that.
#pragma once

namespace cqnn {
namespace {

CQNN_INLINE void turn(Word& a, Word& b, Word tangent) {
  const Word old_a = a;
  a -= tangent * b;
  b += tangent * old_a;
}

CQNN_INLINE Word& at_byte(Word* words, uint64_t byte) { return *(Word*)((char*)words + byte); }

// Calls body(gate, a, b, sign) for each of N gates' pairs in the cursor's group. A sends a to b with that
// sign.
template <int N, bool kReverse = false>
CQNN_INLINE void for_each_pair(uint64_t cursor, auto body) {
  CQNN_UNROLL for (int step = 0; step < N; ++step) {
    const int gate = kReverse ? N - 1 - step : step, bit = 1 << gate;
    CQNN_UNROLL for (int pair = 0; pair < 1 << (N - 1); ++pair) {
      const int a = pair + (pair & -bit);
      body(gate, a, a + bit, parity_sign(cursor >> (32 + 4 * gate) & 15, pair));
    }
  }
}

// A pass's N rotations. Backward, it undoes them in both the state and the costate, and finds their
// derivatives ⟨costate|A|state⟩.
template <int N, bool kBackward>
class Rotations {
 public:
  CQNN_INLINE Rotations(const Pass& pass, const Word* tangents) {
    CQNN_UNROLL for (int gate = 0; gate < N; ++gate) tangents_[gate] =
        kBackward ? -tangents[gate] : tangents[gate];
    CQNN_UNROLL for (int e = 1; e < kGroup; ++e) offsets_[e] = pass.offsets[e] * sizeof(Word);
  }

  // Runs on the group of words that the cursor points to.
  CQNN_INLINE void run(uint64_t cursor, Word* state, Word* costate) {
    const uint64_t base = uint32_t(cursor) * sizeof(Word);
    Word v[kGroup], w[kGroup];
    CQNN_UNROLL for (int e = 0; e < kGroup; ++e) {
      v[e] = at_byte(state, base ^ offsets_[e]);
      if constexpr (kBackward) w[e] = at_byte(costate, base ^ offsets_[e]);
    }
    for_each_pair<N, kBackward>(cursor, [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
      const Word tangent = flipped(tangents_[gate], sign);
      if constexpr (kBackward) {
        sums_[gate] += flipped(w[b] * v[a] - w[a] * v[b], sign);
        turn(w[a], w[b], tangent);
      }
      turn(v[a], v[b], tangent);
    });
    CQNN_UNROLL for (int e = 0; e < kGroup; ++e) {
      at_byte(state, base ^ offsets_[e]) = v[e];
      if constexpr (kBackward) at_byte(costate, base ^ offsets_[e]) = w[e];
    }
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
  static constexpr int kGroup = 1 << N;

  CQNN_INLINE Word growth(int gate) const { return 1 + tangents_[gate] * tangents_[gate]; }

  Word tangents_[N], sums_[N] = {};
  uint64_t offsets_[kGroup] = {};
};

// A tangent is below 1e19, so one pass cannot take a norm from here to overflow.
constexpr double kLargestNorm = 1e60;

// The factor on a vector that brings its norm near 1. It is a power of two, so results do not depend on when
// it is applied.
CQNN_INLINE Word normaliser(Word norm) {
  constexpr uint64_t kExponent = uint64_t(0x7ff) << 52;
  return 1 / word_of((bits_of(norm) / 2 + bits_of(broadcast(1)) / 2) & kExponent);
}

}  // namespace
}  // namespace cqnn
