// From one term of each conjugate pair to the whole spectrum, in ascending order.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace cqnn::fourier {

// Of a term and its conjugate, the one whose first non-zero frequency is positive.
struct PositiveTerm {
  double first;  // its frequency along the first input
  uint32_t row;
  float sign;  // -1 for the row's conjugate
};

// Sorts by `less`, which must agree with the order of `first`. Sums of frequencies are spread smoothly, so
// nearly all of that is done by dealing them into buckets.
template <class Less>
std::vector<PositiveTerm> ascending(const std::vector<PositiveTerm>& terms, Less less) {
  constexpr uint32_t kCrowded = 16;
  const uint32_t n_buckets = 2 * terms.size() + 1;
  double highest = 0;
  for (const PositiveTerm& term : terms) highest = std::max(highest, term.first);
  const auto bucket = [n_buckets, scale = n_buckets / highest](const PositiveTerm& term) {
    return uint32_t(std::min<double>(n_buckets - 1, term.first * scale));  // the last one takes a NaN
  };
  std::vector<uint32_t> starts(n_buckets + 1);
  for (const PositiveTerm& term : terms) ++starts[bucket(term)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<PositiveTerm> sorted(terms.size());
  for (const PositiveTerm& term : terms) sorted[--starts[bucket(term)]] = term;

  for (uint32_t index = 0; index < n_buckets; ++index) {
    if (starts[index + 1] - starts[index] > kCrowded)
      std::stable_sort(sorted.begin() + starts[index], sorted.begin() + starts[index + 1], less);
  }
  for (size_t next = 1; next < sorted.size(); ++next) {
    for (size_t k = next; k > 0 && less(sorted[k], sorted[k - 1]); --k) std::swap(sorted[k], sorted[k - 1]);
  }
  return sorted;
}

// A real series from terms with n frequencies and m coefficients each. The one with key 0 is its constant.
class TwoSided {
 public:
  using Complex = std::complex<double>;

  TwoSided(std::span<const uint64_t> keys, const double* frequencies, size_t n, const Complex* coefficients,
           std::vector<double> offset)
      : frequencies_(frequencies), coefficients_(coefficients), n_(n), constant_(std::move(offset)) {
    const size_t m = constant_.size();
    std::vector<PositiveTerm> terms(keys.size());
    size_t count = 0;
    for (uint32_t row = 0; row < keys.size(); ++row) {
      const std::span values(coefficients + row * m, m);
      if (keys[row] == 0) {
        for (size_t readout = 0; readout < m; ++readout) constant_[readout] += values[readout].real();
      } else if (std::ranges::any_of(values, [](Complex value) { return value != 0.0; })) {
        const double* leading = frequencies + row * n;
        for (size_t input = 1; input < n && *leading == 0; ++input) ++leading;
        terms[count++] = {std::abs(frequencies[row * n]), row, float(std::copysign(1.0, *leading))};
      }
    }
    terms.resize(count);
    terms_ = ascending(terms, [&](const PositiveTerm& a, const PositiveTerm& b) {
      if (a.first != b.first) return a.first < b.first;
      size_t input = 0;
      while (input + 1 < n && frequency(a, input) == frequency(b, input)) ++input;
      return frequency(a, input) < frequency(b, input);
    });
  }

  size_t size() const {
    return 2 * terms_.size() + std::ranges::any_of(constant_, [](double value) { return value != 0; });
  }

  void write(double* frequencies, Complex* coefficients) const {
    const size_t n = n_, m = constant_.size(), half = terms_.size(), first_positive = size() - half;
    if (first_positive > half) {
      std::fill_n(frequencies + half * n, n, 0.0);
      std::ranges::copy(constant_, coefficients + half * m);
    }
    for (size_t index = 0; index < half; ++index) {
      const PositiveTerm term = terms_[index];
      const size_t above = first_positive + index, below = half - 1 - index;
      for (size_t input = 0; input < n; ++input) {
        const double value = frequency(term, input);
        frequencies[above * n + input] = 0.0 + value, frequencies[below * n + input] = 0.0 - value;  // no -0
      }
      for (size_t readout = 0; readout < m; ++readout) {
        const Complex value = coefficients_[term.row * m + readout];
        coefficients[above * m + readout] = {value.real(), term.sign * value.imag()};
        coefficients[below * m + readout] = {value.real(), -term.sign * value.imag()};
      }
    }
  }

 private:
  double frequency(const PositiveTerm& term, size_t input) const {
    return term.sign * frequencies_[term.row * n_ + input];
  }

  const double* frequencies_;
  const Complex* coefficients_;
  size_t n_;
  std::vector<double> constant_;
  std::vector<PositiveTerm> terms_;
};

}  // namespace cqnn::fourier
