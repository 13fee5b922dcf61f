// Pauli rotations on a real vector.
//
// With A = −iP, a rotation is cos(θ/2)·(1 + tan(θ/2)·A). Only the second factor is applied, which costs one
// multiply-add per word; a `norm` tracks the squared length that the vector gains from that.
#pragma once

namespace cqnn {
namespace {

CQNN_INLINE Word& at_byte(Word* words, uint64_t byte) { return *(Word*)((char*)words + byte); }

// The 2^N words that a pass's gates mix among themselves. Gate g pairs word e with word e ^ (1 << g).
template <int N>
class Group {
 public:
  static constexpr int kSize = 1 << N;

  CQNN_INLINE explicit Group(const Pass& pass) {
    CQNN_UNROLL for (int gate = 0; gate < N; ++gate) flips_[gate] = pass.flips[gate] * sizeof(Word);
  }

  // Calls body(count, e, byte) for each word, where `count` have been met with it. Each step is the flip of
  // one gate: every other step that of gate kFirst, every fourth that of the next, and so on.
  template <int kFirst = 0>
  CQNN_INLINE void walk(uint64_t cursor, auto body) const {
    uint64_t byte = unknown(uint32_t(cursor) * sizeof(Word));
    int e = 0;
    CQNN_UNROLL for (int count = 1; count <= kSize; ++count) {
      body(count, e, byte);
      const int gate = (kFirst + (count % 2 ? 0 : count % 4 ? 1 : count % 8 ? 2 : 3)) % N;
      e ^= 1 << gate;
      byte ^= flips_[gate];
    }
  }

  // The sign with which the gate's A sends the lower word of e's pair to the upper one.
  static CQNN_INLINE uint64_t sign(uint64_t cursor, int gate, int e) {
    return parity_sign(cursor >> (32 + 4 * gate) & 15, e >> (gate + 1) << gate | e % (1 << gate));
  }

  // Calls body(gate, lower, upper, sign) for the pairs of kCount gates, among the words that they mix with e.
  template <int kFirst, int kCount, bool kReverse = false>
  static CQNN_INLINE void for_each_pair(uint64_t cursor, int e, auto body) {
    CQNN_UNROLL for (int step = 0; step < kCount; ++step) {
      const int gate = kFirst + (kReverse ? kCount - 1 - step : step);
      CQNN_UNROLL for (int other = 0; other < 1 << kCount; ++other) {
        const int a = e ^ other << kFirst;
        if (!(a >> gate & 1)) body(gate, a, a | 1 << gate, sign(cursor, gate, a));
      }
    }
  }

 private:
  uint64_t flips_[N];
};

// A pass's N rotations. Backward, it undoes them in both the state and the costate, and finds their
// derivatives ⟨costate|A|state⟩.
template <int N, bool kBackward>
class Rotations {
 public:
  CQNN_INLINE Rotations(const Pass& pass, const Word* tangents) : group_(pass) {
    CQNN_UNROLL for (int gate = 0; gate < N; ++gate) tangents_[gate] = tangents[gate];
  }

  // Runs on the group of words that the cursor points to. Half of the gates are applied as the words come
  // in and the rest as they go out, so that arithmetic and memory are busy at once.
  CQNN_INLINE void run(uint64_t cursor, Word* state, Word* costate) {
    constexpr int kEarly = N / 2, kLate = N - kEarly;
    constexpr int kFirstEarly = kBackward ? kLate : 0, kFirstLate = kBackward ? 0 : kEarly;
    Word v[Group<N>::kSize], w[Group<N>::kSize];
    const auto turn_pair = [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
      if constexpr (kBackward) sums_[gate] += flipped(w[b] * v[a] - w[a] * v[b], sign);
      if constexpr (kBackward) turn(w[a], w[b], flipped(tangents_[gate], sign));
      turn(v[a], v[b], flipped(tangents_[gate], sign));
    };
    group_.template walk<kFirstEarly>(cursor, [&](int count, int e, uint64_t byte) CQNN_INLINED {
      v[e] = at_byte(state, byte);
      if constexpr (kBackward) w[e] = at_byte(costate, byte);
      if (count % (1 << kEarly) == 0)
        Group<N>::template for_each_pair<kFirstEarly, kEarly, kBackward>(cursor, e, turn_pair);
    });
    group_.template walk<kFirstLate>(cursor, [&](int count, int e, uint64_t byte) CQNN_INLINED {
      if (count % (1 << kLate) == 1)
        Group<N>::template for_each_pair<kFirstLate, kLate, kBackward>(cursor, e, turn_pair);
      at_byte(state, byte) = v[e];
      if constexpr (kBackward) at_byte(costate, byte) = w[e];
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
  static CQNN_INLINE void turn(Word& lower, Word& upper, Word tangent) {
    Word &a = kBackward ? upper : lower, &b = kBackward ? lower : upper;
    const Word old_a = a;
    a -= tangent * b;
    b += tangent * old_a;
  }

  CQNN_INLINE Word growth(int gate) const { return 1 + tangents_[gate] * tangents_[gate]; }

  const Group<N> group_;
  Word tangents_[N], sums_[N] = {};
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
