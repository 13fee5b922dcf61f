// The coefficients at given parameter values: all of them, or the sum of their squares.
#pragma once

#include "series.h"

namespace cqnn::fourier {

using Complex = std::complex<double>;

// The non-zero terms of a series: a key, n frequencies and m coefficients for each.
struct Terms {
  std::vector<uint64_t> keys;
  std::vector<double> frequencies;
  std::vector<Complex> coefficients;

  double bytes() const { return 8.0 * (keys.size() + frequencies.size() + 2 * coefficients.size()); }

  void reserve(size_t more, size_t n, size_t m) {
    const size_t total = keys.size() + more;
    keys.reserve(total), frequencies.reserve(total * n), coefficients.reserve(total * m);
  }
};

// `slopes` holds n frequencies for each encoding. Of each conjugate pair, one term is returned: that whose
// first sign at an own frequency is +, or, if it has none, that with the lower key.
Terms list_terms(const Sweep& sweep, const Complex* weights, const std::vector<Shift>& shifts,
                 const double* slopes, size_t n, Budget budget, Team& team);

// The sum of |coefficient|^2 over every choice of branches, for each readout.
std::vector<double> power(const Sweep& sweep, const Complex* weights, Budget budget, Team& team);

// Writes the real part of the series at each of `n_points` rows of n inputs, for each of m readouts.
void evaluate(std::span<const double> frequencies, std::span<const Complex> coefficients, size_t n, size_t m,
              const double* points, size_t n_points, double* result, Team& team);

}  // namespace cqnn::fourier
