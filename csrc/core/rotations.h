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

// A pass's flips in terms of the independent ones among them, with a hexadecimal digit for each gate and the
// first gate's last. cqnn/engines/plan/parts.py has the same list, and explains it.
constexpr uint32_t kShapes[] = {0x1, 0x21, 0x421, 0x8421, 0x7421, 0xb87421, 0x2421, 0x282421};

constexpr int kPlainShapes = 4;

// The words that a pass's gates mix among themselves. A gate pairs word e with word e ^ flip(gate).
template <uint32_t kShape>
class Group {
 public:
  static constexpr int flip(int gate) { return kShape >> 4 * gate & 15; }
  static constexpr int kGates = kShape >> 16 ? 6 : kShape >> 12 ? 4 : kShape >> 8 ? 3 : kShape >> 4 ? 2 : 1;
  static constexpr int kSize = kShape & 0x888888 ? 16 : kShape & 0x444444 ? 8 : kShape & 0x222222 ? 4 : 2;

  CQNN_INLINE explicit Group(const Pass& pass) {
    CQNN_UNROLL for (int gate = 0; gate < kGates; ++gate) bytes_[gate] = pass.flips[gate] * sizeof(Word);
  }

  // Calls body(step, e, byte) for each word, in Gray's order over the gates' flips from the first gate or
  // from the last. So the two nearest gates mix each four words that come together.
  template <bool kFromLast>
  CQNN_INLINE void walk(uint64_t cursor, auto body) const {
    constexpr Walk kWalk = plan_walk(kFromLast);
    uint64_t byte = unknown(uint32_t(cursor) * sizeof(Word));
    CQNN_UNROLL for (int step = 0; step < kSize; ++step) {
      if (step) byte ^= bytes_[kWalk.gates >> 4 * step & 15];
      body(step, kWalk.words >> 4 * step & 15, byte);
    }
  }

  // Calls body(gate, a, b, sign) for the gate's pairs among `count` words of a walk. A sends a to b with that
  // sign.
  template <bool kFromLast>
  static CQNN_INLINE void for_each_pair(uint64_t cursor, int gate, int first, int count, auto body) {
    constexpr Walk kWalk = plan_walk(kFromLast);
    const int top = flip(gate) & 8 ? 8 : flip(gate) & 4 ? 4 : flip(gate) & 2 ? 2 : 1;
    CQNN_UNROLL for (int step = 0; step < count; ++step) {
      const int a = kWalk.words >> 4 * (first + step) & 15, pair = a % top + (a - a % top) / 2;
      if (!(a & top)) body(gate, a, a ^ flip(gate), parity_sign(cursor >> (32 + 4 * gate) & 15, pair));
    }
  }

 private:
  // A digit for each step: its word, and the gate whose flip leads there.
  struct Walk {
    uint64_t words, gates;
  };

  static constexpr Walk plan_walk(bool from_last) {
    Walk walk{};
    unsigned met = 1;
    for (uint64_t step = 1, e = 0; step < kSize; ++step) {
      uint64_t gate = from_last ? kGates - 1 : 0;
      while (met >> (e ^ flip(gate)) & 1) gate += from_last ? -1 : 1;
      met |= 1 << (e ^= flip(gate));
      walk = {walk.words | e << 4 * step, walk.gates | gate << 4 * step};
    }
    return walk;
  }

  uint64_t bytes_[kGates];
};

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
    constexpr int kEarly = N < 4 ? N / 2 : 2, kLate = N - kEarly < 2 ? 1 : 2, kBlock = kSize < 4 ? 2 : 4;
    Word v[kSize], w[kSize];
    const auto turn_pair = [&](int gate, int a, int b, uint64_t sign) CQNN_INLINED {
      const Word tangent = flipped(tangents_[gate], sign);
      if constexpr (kBackward) {
        sums_[gate] += flipped(w[b] * v[a] - w[a] * v[b], sign);
        turn(w[b], w[a], tangent);
        turn(v[b], v[a], tangent);
      } else {
        turn(v[a], v[b], tangent);
      }
    };
    const auto in_turn = [](int k) { return kBackward ? N - 1 - k : k; };
    group_.template walk<kBackward>(cursor, [&](int step, int e, uint64_t byte) CQNN_INLINED {
      v[e] = at_byte(state, byte);
      if constexpr (kBackward) w[e] = at_byte(costate, byte);
      CQNN_UNROLL for (int k = 0; k < kEarly; ++k) {
        if (step % kBlock == kBlock - 1)
          group_.template for_each_pair<kBackward>(cursor, in_turn(k), step + 1 - kBlock, kBlock, turn_pair);
      }
    });
    CQNN_UNROLL for (int k = kEarly; k < N - kLate; ++k)
        group_.template for_each_pair<kBackward>(cursor, in_turn(k), 0, kSize, turn_pair);
    group_.template walk<!kBackward>(cursor, [&](int step, int e, uint64_t byte) CQNN_INLINED {
      CQNN_UNROLL for (int k = N - kLate; k < N; ++k) {
        if (step % kBlock == 0)
          group_.template for_each_pair<!kBackward>(cursor, in_turn(k), step, kBlock, turn_pair);
      }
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
  static constexpr int N = Group<kShape>::kGates, kSize = Group<kShape>::kSize;

  CQNN_INLINE Word growth(int gate) const { return 1 + tangents_[gate] * tangents_[gate]; }

  const Group<kShape> group_;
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
