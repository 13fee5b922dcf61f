// The few words of a state that one pass of gates mixes, and the order in which to visit them.
#pragma once

namespace cqnn {
namespace {

CQNN_INLINE Word& at_byte(Word* words, uint64_t byte) { return *(Word*)((char*)words + byte); }

// A pass's flips in terms of the independent ones among them, with a hexadecimal digit for each gate and the
// first gate's last. cqnn/engines/plan/parts.py has the same list, and explains it.
constexpr uint32_t kShapes[] = {0x1, 0x21, 0x421, 0x8421, 0x7421, 0xb87421, 0x2421, 0x282421};
constexpr int kPlainShapes = 4;  // the first, whose flips are all independent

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

}  // namespace
}  // namespace cqnn
