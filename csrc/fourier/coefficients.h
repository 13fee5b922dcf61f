// Sums over all coefficients: of their squares, and of the series itself.
#pragma once

#include <numbers>

#include "listing.h"

namespace cqnn::fourier {

inline void transpose(const std::vector<double>& in, size_t n_rows, std::vector<double>& out) {
  constexpr size_t kTile = 16;
  const size_t n_columns = in.size() / n_rows;
  out.resize(in.size());
  for (size_t start = 0; start < n_rows; start += kTile) {
    for (size_t column = 0; column < n_columns; ++column) {
      for (size_t row = start; row < std::min(start + kTile, n_rows); ++row) {
        out[column * n_rows + row] = in[row * n_columns + column];
      }
    }
  }
}

// out += terms * in, for matrices with rows of `length`.
inline void multiply(const Operation& operation, const std::vector<Entry<double>>& terms,
                     const std::vector<double>& in, size_t length, std::vector<double>& out) {
  operation.for_each_offset([&](uint32_t to, uint32_t from) {
    for (const Entry<double> term : terms) {
      double* target = &out[(term.to + to) * length];
      const double* source = &in[(term.from + from) * length];
      for (size_t k = 0; k < length; ++k) target[k] += term.weight * source[k];
    }
  });
}

// cos and sin of 2 pi turns, in a form that compilers vectorise.
inline void cos_sin(double turns, double& cos, double& sin) {
  constexpr double kRound = 0x1.8p52;
  const double half = std::numbers::pi * (turns - ((turns + kRound) - kRound)), square = half * half;
  double c = 1, s = 1;
#pragma GCC unroll 10
  for (int k = 20; k > 0; k -= 2) {
    c = 1 - c * (square * (1.0 / (k * (k - 1)))), s = 1 - s * (square * (1.0 / (k * (k + 1))));
  }
  s *= half;
  cos = 1 - 2 * s * s, sin = 2 * s * c;
}

// The sum of |coefficient|^2 over every choice of branches, for each readout.
// Carries the sum of v v* over the harmonics. It is real, because they come in conjugate pairs: a branch
// with the matrix A + iB and its conjugate together add 2 (A G A' + B G B').
inline std::vector<double> power(const Sweep& sweep, const Complex* weights, Budget budget, Team& team) {
  double widest = 0, products = 0;
  for (const Step& step : sweep.steps) {
    widest = std::max<double>(widest, sweep.operation(step).size);
    products += 2 * sweep.operation(step).products() * sweep.operation(step).size;
  }
  budget.check(4 * 8 * widest * widest, products);
  std::vector<double> gram = {1}, next, half, turned;
  for (const Step& step : sweep.steps) {
    team.checkpoint();
    const Operation& operation = sweep.operation(step);
    next.assign(size_t(operation.size) * operation.size, 0);
    const auto add_part = [&](auto&& part) {
      std::vector<Entry<double>> terms;
      for (const auto [to, from, index] : operation.entries) {
        if (const double weight = part(weights + step.first_weight + index))
          terms.push_back({to, from, weight});
      }
      half.assign(size_t(operation.size) * operation.size_before, 0);
      multiply(operation, terms, gram, operation.size_before, half);
      transpose(half, operation.size, turned);
      multiply(operation, terms, turned, operation.size, next);
    };
    add_part([](const Complex* weight) { return weight->real(); });
    if (step.encoding >= 0) {
      add_part([](const Complex* weight) { return std::numbers::sqrt2 * weight[kRotationWeights].real(); });
      add_part([](const Complex* weight) { return std::numbers::sqrt2 * weight[kRotationWeights].imag(); });
    }
    gram.swap(next);
  }
  std::vector<double> diagonal;
  for (size_t index = 0; index < gram.size(); index += sweep.n_readouts() + 1)
    diagonal.push_back(gram[index]);
  return diagonal;
}

// Writes the real part of the series at each of `n_points` rows of n inputs, for each of m readouts.
inline void evaluate(std::span<const double> frequencies, std::span<const Complex> coefficients, size_t n,
                     size_t m, const double* points, size_t n_points, double* result, Team& team) {
  constexpr size_t kLanes = 8;
  team.for_each((n_points + kLanes - 1) / kLanes, [&](int64_t task) {
    const size_t first = task * kLanes, count = std::min(kLanes, n_points - first);
    std::vector<std::array<double, kLanes>> inputs(n), sums(m);
    for (size_t index = 0; index < count * n; ++index) {
      inputs[index % n][index / n] = points[first * n + index] * (std::numbers::inv_pi / 2);
    }
    for (size_t term = 0; term < coefficients.size() / m; ++term) {
      if (term % 65536 == 0) team.checkpoint();
      std::array<double, kLanes> turns{}, cos, sin;
      for (size_t input = 0; input < n; ++input) {
        for (size_t k = 0; k < kLanes; ++k) turns[k] += frequencies[term * n + input] * inputs[input][k];
      }
      for (size_t k = 0; k < kLanes; ++k) cos_sin(turns[k], cos[k], sin[k]);
      for (size_t readout = 0; readout < m; ++readout) {
        const Complex c = coefficients[term * m + readout];
        for (size_t k = 0; k < kLanes; ++k) sums[readout][k] += c.real() * cos[k] - c.imag() * sin[k];
      }
    }
    for (size_t index = 0; index < count * m; ++index) result[first * m + index] = sums[index % m][index / m];
  });
}

}  // namespace cqnn::fourier
