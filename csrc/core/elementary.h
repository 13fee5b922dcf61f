// Exponentials, logarithms and angles on whole words, to within a few units in the last place.
#pragma once

namespace cqnn {
namespace {

constexpr double kRounder = 0x1.8p52;  // adding it rounds to an integer, and leaves that in the low bits
// ln 2 in two parts. The first has 32 bits, so that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

constexpr unsigned kWordLanes = sizeof(Word) / sizeof(double);
CQNN_INLINE double* lanes_of(Word& word) { return reinterpret_cast<double*>(&word); }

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

constexpr double kEighthTurn = 0x1.921fb54442d18p-1;

// atan2(y, x), but NaN at the origin, and with no sign on a zero.
CQNN_INLINE Word arctangent(Word y, Word x) {
  constexpr double kTanOfItsHalf = 0.4142;
  const auto steep = magnitude(y) > magnitude(x);
  const Word ratio = magnitude((steep ? x : y) / (steep ? y : x));
  const Word t = ratio > kTanOfItsHalf ? (ratio - 1) / (ratio + 1) : ratio;
  Word angle = (ratio > kTanOfItsHalf ? broadcast(kEighthTurn) : Word{}) + t * arc_ratio<12>(t * t);
  angle = steep ? 2 * kEighthTurn - angle : angle;
  angle = x < 0 ? 4 * kEighthTurn - angle : angle;
  return y < 0 ? -angle : angle;
}

// The coefficient of t^(2k + 1) in asin t.
constexpr double arcsine_term(int k) {
  return k ? arcsine_term(k - 1) * (2 * k - 1) * (2 * k - 1) / (2 * k * (2 * k + 1)) : 1;
}

// The sum of term(k) + term(k + 2)·u + …. For |t| up to sin π/8, those after the 16th are below 1e-16.
template <int k>
CQNN_INLINE Word every_other_term(Word u) {
  constexpr double kTerm = arcsine_term(k);
  if constexpr (k + 2 > 16) {
    return broadcast(kTerm);
  } else {
    return kTerm + u * every_other_term<k + 2>(u);
  }
}

// atan2(y, x) on the unit circle, which needs no division. t is the sine of the angle to the nearest eighth
// of a turn.
CQNN_INLINE Word angle_on_circle(Word y, Word x) {
  constexpr double kSineOfItsHalf = 0.3827, kRootOfHalf = 0x1.6a09e667f3bcdp-1;
  const Word up = magnitude(y), across = magnitude(x);
  const Word t = up < kSineOfItsHalf ? up : across < kSineOfItsHalf ? -across : (up - across) * kRootOfHalf;
  const Word nearest = up < kSineOfItsHalf       ? Word{}
                       : across < kSineOfItsHalf ? broadcast(2 * kEighthTurn)
                                                 : broadcast(kEighthTurn);
  const Word s = t * t, rest = every_other_term<1>(s * s) + s * every_other_term<2>(s * s);
  Word angle = nearest + (t + t * s * rest);
  angle = x < 0 ? 4 * kEighthTurn - angle : angle;
  return y < 0 ? -angle : angle;
}

}  // namespace
}  // namespace cqnn
