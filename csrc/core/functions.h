// The functions that formulas are made of, each with its slopes in its one or two arguments.
#pragma once

#include "trig.h"

namespace cqnn {
namespace {

template <class T>
struct Local {
  T value, slope, second_slope;
};

// exp(2x) = power · (even + odd) / (even − odd), for |x| up to 350.
struct Exponential {
  Word power, even, odd;
};

CQNN_INLINE Exponential exponential(Word x) {
  // For x = k·ln(2)/2 + r, adding 1.5·2^52 rounds k to an integer, and leaves it in the low bits.
  const Word shifted = x * 0x1.71547652b82fep+1 + 0x1.8p52, k = shifted - 0x1.8p52;
  const Word r = x - k * 0x1.62e42feep-2 - k * 0x1.a39ef35793c76p-34, s = r * r;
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

// The C library's functions, for those that are too rare for a form on whole words.
CQNN_INLINE Local<double> in_one_lane(int function, double a, double b) {
  switch (function) {
    case Level::kPower: {
      const double value = pow(a, b);
      return {value, a != 0 ? b * value / a : b * pow(a, b - 1), value != 0 ? value * log(a) : 0};
    }
    case Level::kAtan2:  // adding 0 drops the sign of a zero
      return {a != 0 || b != 0 ? atan2(a + 0, b) : a / b, b / (a * a + b * b), -a / (a * a + b * b)};
    case Level::kExp:
      return {exp(a), exp(a), 0};
    case Level::kLog:
      return {log(a), 1 / a, 0};
    case Level::kSqrt:
      return {sqrt(a), 0.5 / sqrt(a), 0};
    case Level::kAsin:
      return {asin(a), 1 / sqrt((1 - a) * (1 + a)), 0};
    case Level::kAcos:
      return {acos(a), -1 / sqrt((1 - a) * (1 + a)), 0};
    case Level::kAtan:
      return {atan(a), 1 / (1 + a * a), 0};
    case Level::kSinh:
      return {sinh(a), cosh(a), 0};
    case Level::kCosh:
      return {cosh(a), sinh(a), 0};
    case Level::kAsinh:
      return {asinh(a), 1 / hypot(a, 1.0), 0};
    case Level::kAtanh:
      return {atanh(a), 1 / ((1 - a) * (1 + a)), 0};
    case Level::kErf:
      return {erf(a), 0x1.20dd750429b6dp+0 * exp(-a * a), 0};
    default:
      return {floor(a), 0, 0};
  }
}

CQNN_NOINLINE Local<Word> lane_by_lane(int function, Word a, Word b) {
  const auto lanes = [](Word& word) { return reinterpret_cast<double*>(&word); };
  Local<Word> all;
  Local<double> one{};
  for (unsigned l = 0; l < sizeof(Word) / sizeof(double); ++l) {
    if (!l || lanes(a)[l] != lanes(a)[l - 1] || lanes(b)[l] != lanes(b)[l - 1])
      one = in_one_lane(function, lanes(a)[l], lanes(b)[l]);
    lanes(all.value)[l] = one.value;
    lanes(all.slope)[l] = one.slope;
    lanes(all.second_slope)[l] = one.second_slope;
  }
  return all;
}

// At a kink the slope is the mean of the two sides', and at a jump it is 0.
CQNN_INLINE Local<Word> applied(int function, Word a, Word b) {
  const Word zero{}, one = broadcast(1);
  switch (function) {
    case Level::kTanh: {
      const Word value = hyperbolic_tangent(a);
      return {value, 1 - value * value, zero};
    }
    case Level::kProduct:
      return {a * b, b, a};
    case Level::kReciprocal: {
      const Word value = 1 / a;
      return {value, -value * value, zero};
    }
    case Level::kSign:
      return {a > 0 ? one : a < 0 ? -one : a, zero, zero};
    case Level::kSin:
    case Level::kCos: {
      Word sine, cosine;
      sine_and_cosine(a, sine, cosine);
      return function == Level::kSin ? Local<Word>{sine, cosine, zero} : Local<Word>{cosine, -sine, zero};
    }
    case Level::kMax: {
      const Word first = a > b ? one : a < b ? zero : broadcast(0.5);
      return {a > b ? a : b, first, 1 - first};
    }
    case Level::kExp:
      if (!any_above(magnitude(a), 700)) {
        const auto [power, even, odd] = exponential(a * 0.5);
        const Word value = power * ((even + odd) / (even - odd));
        return {value, value, zero};
      }
  }
  return lane_by_lane(function, a, b);
}

}  // namespace
}  // namespace cqnn
