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

// Calls body<k>() for each k from kBegin up to kEnd.
template <int kBegin, int kEnd>
CQNN_INLINE void unrolled(auto body) {
  if constexpr (kBegin < kEnd) {
    body.template operator()<kBegin>();
    unrolled<kBegin + 1, kEnd>(body);
  }
}

constexpr int digit(uint64_t number, int place) { return number >> 4 * place & 15; }
constexpr int count_gates(uint32_t shape) { return shape ? 1 + count_gates(shape >> 4) : 0; }
constexpr int top_bit(int flip) { return flip > 1 ? 2 * top_bit(flip / 2) : 1; }
constexpr int count_words(uint32_t shape) {
  return shape & 0x888888 ? 16 : shape & 0x444 ? 8 : shape & 0x22 ? 4 : 2;
}

// A way through a group's words, with a digit for each step: its word, and the gate whose flip leads there.
struct Walk {
  uint64_t words, gates;
};

// Each step takes the first gate that leads to a new word, or the last. So the words come in fours, which
// the first two gates mix among themselves, or the last two.
constexpr Walk plan_walk(uint32_t shape, bool from_last) {
  Walk walk{};
  for (uint64_t step = 1, word = 0, met = 1; step < uint64_t(count_words(shape)); ++step) {
    uint64_t gate = from_last ? count_gates(shape) - 1 : 0;
    while (met >> (word ^ digit(shape, gate)) & 1) gate += from_last ? -1 : 1;
    word ^= digit(shape, gate);
    met |= 1 << word;
    walk = {walk.words | word << 4 * step, walk.gates | gate << 4 * step};
  }
  return walk;
}

// The words that a pass's gates mix among themselves. A gate pairs word e with e XOR its digit of the shape.
template <uint32_t kShape>
class Group {
 public:
  static constexpr int kGates = count_gates(kShape), kSize = count_words(kShape);

  CQNN_INLINE explicit Group(const Pass& pass) {
    CQNN_UNROLL for (int gate = 0; gate < kGates; ++gate) flips_[gate] = pass.flips[gate] * sizeof(Word);
  }

  // Calls body<step>(e, byte) for each word e of the cursor's group.
  template <bool kFromLast = false>
  CQNN_INLINE void walk(uint64_t cursor, auto body) const {
    uint64_t byte = unknown(uint32_t(cursor) * sizeof(Word));
    unrolled<0, kSize>([&]<int kStep>() CQNN_INLINED {
      constexpr Walk kWalk = plan_walk(kShape, kFromLast);
      constexpr int kWord = digit(kWalk.words, kStep), kGate = digit(kWalk.gates, kStep);
      if constexpr (kStep > 0) byte ^= flips_[kGate];
      body.template operator()<kStep>(kWord, byte);
    });
  }

  // Calls body(gate, a, b, sign) for the gate's pairs among some steps of a walk. A sends a to b with that
  // sign.
  template <int kGate, bool kFromLast = false, int kBegin = 0, int kEnd = kSize>
  static CQNN_INLINE void for_each_pair(uint64_t cursor, auto body) {
    unrolled<kBegin, kEnd>([&]<int kStep>() CQNN_INLINED {
      constexpr int kFlip = digit(kShape, kGate), kTop = top_bit(kFlip);
      constexpr int kWord = digit(plan_walk(kShape, kFromLast).words, kStep),
                    kPair = (kWord + kWord % kTop) / 2;
      if constexpr (!(kWord & kTop))
        body(kGate, kWord, kWord ^ kFlip, parity_sign(digit(cursor, 8 + kGate), kPair));
    });
  }

 private:
  uint64_t flips_[kGates];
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
