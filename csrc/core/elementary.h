// Exponentials, logarithms and arctangents on whole words, to within a few units in the last place.
#pragma once

namespace cqnn {
namespace {

constexpr double kRounder = 0x1.8p52;  // adding it rounds to an integer, and leaves that in the low bits
// ln 2 in two parts. The first has 32 bits, so that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

constexpr unsigned kWordLanes = sizeof(Word) / sizeof(double);
CQNN_INLINE double* lanes_of(Word& word) { return reinterpret_cast<double*>(&word); }

CQNN_INLINE Word square_root(Word x) {
  CQNN_UNROLL for (unsigned l = 0; l < kWordLanes; ++l) lanes_of(x)[l] = sqrt(lanes_of(x)[l]);
  return x;
}

// exp(2x) = power · (even + odd) / (even − odd), for |x| up to 350.
struct Exponential {
  Word power, even, odd;
};

CQNN_INLINE Exponential exponential(Word x) {
  const Word shifted = x * 0x1.71547652b82fep+1 + kRounder, k = shifted - kRounder;
  const Word r = x - k * (kLn2High / 2) - k * (kLn2Low / 2), s = r * r;
  // Lambert's continued fraction for tanh r = odd / even, cut after the sixth term: its error is below 1e-18.
  return {word_of((bits_of(shifted) + 1023) << 52), ((s + 210) * s + 4725) * s + 10395,
          r * ((s * 21 + 1260) * s + 10395)};
}

CQNN_INLINE Word hyperbolic_tangent(Word x) {
  x = 20 < x ? broadcast(20) : x;
  const auto [power, even, odd] = exponential(-20 > x ? broadcast(-20) : x);
  const Word excess = power * 0.5 - 0.5, sum = even + odd;
  return (excess * sum + odd) / (excess * sum + even);
}

// Gauss's continued fraction 1/(1 + s/(3 + 4s/(5 + …))). It is atan(t)/t at s = t², and atanh(t)/t at −t².
template <int kTerms>
CQNN_INLINE Word arc_ratio(Word s) {
  Word above = broadcast(1), below = broadcast(2 * kTerms - 1);
  CQNN_UNROLL for (int k = kTerms - 1; k; --k) {
    const Word next = below * double(2 * k - 1) + above * s * double(k * k);
    above = below;
    below = next;
  }
  return above / below;
}

// For a positive x that is not subnormal. It is 2^k · m, with m from √½ to √2.
CQNN_INLINE Word logarithm(Word x) {
  const Bits biased = (bits_of(x) + 0x00095f619980c433) >> 52;
  const Word k = word_of(biased | bits_of(broadcast(kRounder))) - (kRounder + 1023);
  const Word m = word_of(bits_of(x) - ((biased - 1023) << 52)), t = (m - 1) / (m + 1);
  return k * kLn2High + (k * kLn2Low + 2 * t * arc_ratio<8>(-t * t));
}

// atan2(y, x), but NaN at the origin, and with no sign on a zero.
CQNN_INLINE Word arctangent(Word y, Word x) {
  constexpr double kEighthTurn = 0x1.921fb54442d18p-1, kTanOfItsHalf = 0.4142;
  const auto steep = magnitude(y) > magnitude(x);
  const Word ratio = magnitude((steep ? x : y) / (steep ? y : x));
  const Word t = ratio > kTanOfItsHalf ? (ratio - 1) / (ratio + 1) : ratio;
  Word angle = (ratio > kTanOfItsHalf ? broadcast(kEighthTurn) : Word{}) + t * arc_ratio<12>(t * t);
  angle = steep ? 2 * kEighthTurn - angle : angle;
  angle = x < 0 ? 4 * kEighthTurn - angle : angle;
  return y < 0 ? -angle : angle;
}

}  // namespace
}  // namespace cqnn
