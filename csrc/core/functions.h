// The functions that formulas are made of, each with its slopes in its one or two arguments.
#pragma once

#include "elementary.h"
#include "trig.h"

namespace cqnn {
namespace {

template <class T>
struct Local {
  T value, slope, second_slope;
};

// The C library's functions, for rare functions and extreme arguments.
CQNN_INLINE Local<double> in_one_lane(int function, double a, double b) {
  switch (function) {
    case Level::kPower: {
      const double value = pow(a, b);
      return {value, a != 0 ? b * value / a : b * pow(a, b - 1), value != 0 ? value * log(a) : 0};
    }
    case Level::kExp:
      return {exp(a), exp(a), 0};
    case Level::kLog:
      return {log(a), 1 / a, 0};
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
  Local<Word> all;
  Local<double> one{};
  for (unsigned l = 0; l < kWordLanes; ++l) {
    if (!l || lanes_of(a)[l] != lanes_of(a)[l - 1] || lanes_of(b)[l] != lanes_of(b)[l - 1])
      one = in_one_lane(function, lanes_of(a)[l], lanes_of(b)[l]);
    lanes_of(all.value)[l] = one.value;
    lanes_of(all.slope)[l] = one.slope;
    lanes_of(all.second_slope)[l] = one.second_slope;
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
    case Level::kSqrt: {
      const Word value = square_root(a);
      return {value, 0.5 / value, zero};
    }
    case Level::kAtan:
    case Level::kAtan2: {
      const Word x = function == Level::kAtan ? one : b, scale = 1 / (a * a + x * x);
      return {arctangent(a, x), x * scale, -a * scale};
    }
    case Level::kAsin:
    case Level::kAcos: {
      const bool sine = function == Level::kAsin;
      const Word other = square_root((1 - a) * (1 + a));
      return {angle_on_circle(sine ? a : other, sine ? other : a), (sine ? one : -one) / other, zero};
    }
    case Level::kExp: {
      if (any_above(magnitude(a), 700)) break;
      const auto [power, even, odd] = exponential(a * 0.5);
      const Word value = power * ((even + odd) / (even - odd));
      return {value, value, zero};
    }
    case Level::kLog:
      if (any_above(-a, -0x1p-1022) || any_above(a, 0x1p1023)) break;
      return {logarithm(a), 1 / a, zero};
    case Level::kFloor: {
      if (any_above(magnitude(a), 0x1p50)) break;
      const Word nearest = a + kRounder - kRounder;
      return {nearest > a ? nearest - 1 : nearest, zero, zero};
    }
  }
  return lane_by_lane(function, a, b);
}

}  // namespace
}  // namespace cqnn
