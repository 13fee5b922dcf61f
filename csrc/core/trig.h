// Tangent, sine and cosine on whole words, to within a few units of 1e-16 at any angle.
#pragma once

namespace cqnn {
namespace {

// For angle/2 = k·π/2 + r with |r| ≤ π/4: tan r = sine / cosine, and `odd` has a sign bit where k is odd.
struct HalfAngle {
  Word sine, cosine;
  Bits odd;
};

constexpr double kLargestQuickAngle = 1.5e6;  // keeps k below 2^19

// The angle is first made less by π times `shift`, which is 0 or ±1/2.
CQNN_INLINE HalfAngle half_angle(Word angle, double shift) {
  if (any_above(magnitude(angle), kLargestQuickAngle)) [[unlikely]] {
    angle = wrapped(angle, kLargestQuickAngle);
  }
  // Adding 1.5·2^52 rounds to an integer, and leaves it in the low bits.
  const Word rounded = angle * 0x1.45f306dc9c883p-2 - shift + 0x1.8p52,
             k = rounded - 0x1.8p52 - (0.0 - shift);
  // π in three parts; the first two have 33 bits, so that their products with k are exact.
  const Word a = angle - k * 0x1.921fb544p+1 - k * 0x1.0b4611a6p-33 - k * 0x1.3198a2e037073p-68;
  // Lambert's continued fraction for tan(a/2), cut after the ninth term: its error is below 1e-18.
  const Word s = a * a;
  const Word sine =
      (((s * (1.0 / 512) - 990.0 / 128) * s + 135135.0 / 32) * s - 4729725.0 / 8) * s + 34459425.0 / 2;
  const Word cosine =
      (((s * (45.0 / 256) - 13860.0 / 64) * s + 945945.0 / 16) * s - 16216200.0 / 4) * s + 34459425.0;
  return {a * sine, cosine, bits_of(rounded) << 63};
}

// tan((angle − π·shift)/2). It is finite, since no double but 0 is a multiple of π/2.
CQNN_INLINE Word half_tangent(Word angle, double shift) {
  const auto [sine, cosine, odd] = half_angle(angle, shift);
  return (odd != 0 ? -cosine : sine) / (odd != 0 ? sine : cosine);
}

CQNN_INLINE void sine_and_cosine(Word angle, Word& sine, Word& cosine) {
  const auto [s, c, odd] = half_angle(angle, 0);
  const Word scale = flipped(1 / (c * c + s * s), odd);
  sine = (s + s) * c * scale;
  cosine = (c - s) * (c + s) * scale;
}

}  // namespace
}  // namespace cqnn
