// Pauli rotations on a real vector.
//
// With A = −iP, a rotation is cos(θ/2)·(1 + tan(θ/2)·A). Only the second factor is applied, which costs one
// multiply-add per word; a `norm` tracks the squared length that the vector gains from that.
#pragma once

namespace cqnn {
namespace {

CQNN_INLINE void shear(Word& a, Word& b, Word tangent) {
  const Word old_a = a;
  a -= tangent * b;
  b += tangent * old_a;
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
    CQNN_UNROLL for (int step = 0; step < N; ++step) {
      const int gate = kBackward ? N - 1 - step : step, bit = 1 << gate;
      CQNN_UNROLL for (int pair = 0; pair < kGroup / 2; ++pair) {
        const int a = pair + (pair & -bit), b = a + bit;
        const uint64_t sign = parity_sign(cursor >> (32 + 4 * gate) & 15, pair);
        const Word tangent = flipped(tangents_[gate], sign);
        if constexpr (kBackward) {
          sums_[gate] += flipped(w[b] * v[a] - w[a] * v[b], sign);
          shear(w[a], w[b], tangent);
        }
        shear(v[a], v[b], tangent);
      }
    }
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
  static CQNN_INLINE Word& at_byte(Word* words, uint64_t byte) { return *(Word*)((char*)words + byte); }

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
