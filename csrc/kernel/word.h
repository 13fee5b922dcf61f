// Helpers on Word, a vector of doubles. The including file defines it, with square_root and any_above (true
// for NaN).
#pragma once

#define CQNN_INLINE inline __attribute__((always_inline))
#define CQNN_INLINED __attribute__((always_inline))  // for lambdas
#define CQNN_DEVICE_INLINE
#define CQNN_NOINLINE __attribute__((noinline))
#define CQNN_UNROLL _Pragma("GCC unroll 16")

namespace cqnn {
namespace {

using Bits = uint64_t __attribute__((vector_size(sizeof(Word))));

constexpr int kLanes = sizeof(Word) / sizeof(double);
constexpr uint64_t kSignBit = uint64_t(1) << 63;

// kSigns[row][i] is a sign bit if row & (8 + i) has odd parity.
alignas(64) constexpr auto kSigns = [] {
  std::array<std::array<uint64_t, 8>, 16> signs{};
  for (unsigned row = 0; row < 16; ++row) {
    for (unsigned i = 0; i < 8; ++i) signs[row][i] = std::popcount(row & (8 + i)) % 2 * kSignBit;
  }
  return signs;
}();

CQNN_INLINE uint64_t parity_sign(unsigned row, int i) { return kSigns[row][i]; }
CQNN_INLINE Bits bits_of(Word word) { return Bits(word); }
CQNN_INLINE Word word_of(Bits bits) { return Word(bits); }
CQNN_INLINE Word broadcast(double value) { return value - Word{}; }
CQNN_INLINE Word flipped(Word word, uint64_t sign) { return Word(Bits(word) ^ sign); }
CQNN_INLINE Word flipped(Word word, Bits signs) { return Word(Bits(word) ^ signs); }
CQNN_INLINE Word magnitude(Word word) { return Word(Bits(word) & ~kSignBit); }

CQNN_INLINE Word inverse_root(Word word) { return 1 / square_root(word); }

// The word whose lanes are lane(0), lane(1), …
template <class Lane>
CQNN_INLINE Word from_lanes(Lane lane) {
  Word word{};
  CQNN_UNROLL for (int l = 0; l < kLanes; ++l) word[l] = lane(l);
  return word;
}

CQNN_INLINE double sum_of_lanes(Word word) {
  double parts[kLanes];
  std::memcpy(parts, &word, sizeof word);
  CQNN_UNROLL for (int half = kLanes / 2; half; half /= 2) {
    CQNN_UNROLL for (int l = 0; l < half; ++l) parts[l] += parts[l + half];
  }
  return parts[0];
}

// Lane l takes lane l ^ mask.
CQNN_INLINE Word swapped_lanes(Word word, uint64_t mask) {
#ifdef __clang__
  return from_lanes([&](int l) { return word[(l ^ mask) % kLanes]; });
#else
  Bits lanes{};
  CQNN_UNROLL for (int l = 0; l < kLanes; ++l) lanes[l] = l;
  return __builtin_shuffle(word, lanes ^ mask);
#endif
}

[[noreturn]] CQNN_NOINLINE void report_overflow() {
  throw std::domain_error("params and X must give finite angles; got an overflow");
}

// Brings the lanes with angles past the limit into [−π, π], by the C library's exact reduction.
CQNN_NOINLINE Word wrapped(Word angle, double limit) {
  for (int l = 0; l < kLanes; ++l) {
    if (!std::isfinite(angle[l])) report_overflow();
    if (std::abs(angle[l]) > limit) angle[l] = std::atan2(std::sin(angle[l]), std::cos(angle[l]));
  }
  return angle;
}

// The compiler moves no load or store across this.
CQNN_INLINE void keep_order() { asm volatile("" ::: "memory"); }

// Calls body with a number from 1 to kLargest as a constant.
template <int kLargest>
CQNN_INLINE void with_constant(int number, auto body) {
  if constexpr (kLargest > 1) {
    if (number < kLargest) return with_constant<kLargest - 1>(number, body);
  }
  body.template operator()<kLargest>();
}

// Hides a number from the compiler, which would sooner spill what follows from it than work that out twice.
CQNN_INLINE uint64_t unknown(uint64_t number) {
  asm volatile("" : "+r"(number));
  return number;
}

// One thread has all the lanes, and does all of their work.
CQNN_INLINE bool in_any_lane(bool found) { return found; }

CQNN_INLINE void share(int count, auto body) {
  for (int index = 0; index < count; ++index) body(index);
}

CQNN_INLINE void share_across_lanes(int count, auto body) { share(count, body); }
CQNN_INLINE void set_in_all_lanes(Word& place, Word value) { place = value; }

inline void clear(Word* words, int64_t count) { std::memset(words, 0, count * sizeof(Word)); }

}  // namespace
}  // namespace cqnn
