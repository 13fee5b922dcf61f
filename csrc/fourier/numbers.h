// The two kinds of number that can tell a true zero from a small value.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

namespace cqnn::fourier {

using Wide = unsigned __int128;

// A pseudo-random word for each seed (the finaliser of SplitMix64).
constexpr uint64_t scramble(uint64_t seed) {
  seed += 0x9e3779b97f4a7c15;
  seed = (seed ^ (seed >> 30)) * 0xbf58476d1ce4e5b9;
  seed = (seed ^ (seed >> 27)) * 0x94d049bb133111eb;
  return seed ^ (seed >> 31);
}

// A pseudo-random complex number whose parts are between 1/2 and 1 in size.
inline std::complex<double> scatter(uint64_t seed) {
  const auto part = [](uint32_t bits) { return (bits & 1 ? -0.5 : 0.5) * (1 + bits * 0x1p-32); };
  const uint64_t bits = scramble(seed);
  return {part(uint32_t(bits)), part(uint32_t(bits >> 32))};
}

// kPrime - 1 is a multiple of 2^13 * 3^3 * 5^3 * 7 * 11 * 13, so the field holds those roots of unity.
constexpr uint64_t kPrime = 4611685967336448001;

constexpr uint64_t add_modulo(uint64_t a, uint64_t b) { return a + b - (a + b >= kPrime ? kPrime : 0); }

// An integer modulo kPrime, in Montgomery form. A polynomial that is zero at a random point is zero.
class Exact {
 public:
  using Source = uint64_t;

  Exact() = default;
  static Exact weight(Source value, uint64_t /*seed*/, double /*scale*/ = 0) {
    return Exact(value) * Exact(kRadixSquared);
  }
  static Exact generic(uint64_t seed) { return Exact(1 + scramble(seed) % (kPrime - 1)); }

  bool is_zero() const { return bits_ == 0; }
  bool is_faint() const { return false; }
  bool settle() const { return !is_zero(); }
  void operator+=(Exact other) { bits_ = add_modulo(bits_, other.bits_); }

  Exact operator*(Exact other) const {
    const Wide product = Wide(bits_) * other.bits_;
    const uint64_t excess = uint64_t(Wide(uint64_t(product) * kInverse) * kPrime >> 64);
    const uint64_t high = uint64_t(product >> 64);
    return Exact(high - excess + (high < excess ? kPrime : 0));
  }

  Exact inverse() const {
    Exact result = weight(1, 0), square = *this;
    for (uint64_t exponent = kPrime - 2; exponent; exponent >>= 1, square = square * square) {
      if (exponent & 1) result = result * square;
    }
    return result;
  }

  void digest(std::vector<uint64_t>& words) const { words.push_back(bits_); }

 private:
  explicit Exact(uint64_t bits) : bits_(bits) {}

  static constexpr uint64_t kRadixSquared = uint64_t(-Wide(kPrime) % kPrime);
  static constexpr uint64_t kInverse = [] {  // of kPrime modulo 2^64, by Newton's iteration
    uint64_t inverse = 1;
    for (int step = 0; step < 6; ++step) inverse *= 2 - kPrime * inverse;
    return inverse;
  }();

  uint64_t bits_;
};

// A complex number, and its twin from the same calculation with every weight off by about kTolerance. What
// cancels in the one does not in the other, so a value is zero if it is smaller than the gap between them.
// No absolute threshold could do that: true coefficients can be as small as 1e-100.
template <class Real>
class Rounded {
 public:
  using Source = std::complex<double>;
  static constexpr double kTolerance = 1e-12;

  // A weight that was worked out from numbers of a larger `scale` is only as sharp as those.
  static Rounded weight(Source value, uint64_t seed, double scale = 0) {
    const Source size = std::norm(value) < scale * scale ? scale : value;
    return twins(value, value + kTolerance * product(size, scatter(seed)));
  }
  static Rounded generic(uint64_t seed) { return twins(scatter(seed), scatter(seed)); }

  Source value() const { return {double(re_[0]), double(im_[0])}; }
  bool is_zero() const { return re_[0] == 0 && im_[0] == 0; }

  // Whether a few more products could make it underflow, and pass for zero.
  bool is_faint() const { return !is_zero() && size() < std::numeric_limits<Real>::min() * 1e150; }

  // Clears a value that has cancelled, and returns whether any is left.
  bool settle() {
    const bool kept = size() > std::abs(re_[1] - re_[0]) + std::abs(im_[1] - im_[0]);
    re_ *= Real(kept), im_ *= Real(kept);  // a branch would be mispredicted
    return kept;
  }

  void operator+=(const Rounded& other) { re_ += other.re_, im_ += other.im_; }

  Rounded operator*(const Rounded& other) const {
    Rounded result;
    result.re_ = re_ * other.re_ - im_ * other.im_;
    result.im_ = re_ * other.im_ + im_ * other.re_;
    return result;
  }

  Rounded inverse() const {
    Rounded result;
    for (int k : {0, 1}) {
      const Real size = std::hypot(re_[k], im_[k]);
      result.re_[k] = re_[k] / size / size, result.im_[k] = -im_[k] / size / size;
    }
    return result;
  }

  // The leading 40 bits, which numbers that differ only by rounding nearly always share.
  void digest(std::vector<uint64_t>& words) const {
    int exponent;
    std::frexp(std::max(std::abs(re_[0]), std::abs(im_[0])), &exponent);
    words.push_back(exponent);
    for (Real part : {re_[0], im_[0]}) words.push_back(std::llround(std::ldexp(part, 40 - exponent)));
  }

 private:
  Real size() const { return std::abs(re_[0]) + std::abs(im_[0]); }

  // std::complex's own product calls a library function, to sort out infinities.
  static Source product(Source a, Source b) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }

  static Rounded twins(Source first, Source second) {
    Rounded result;
    result.re_[0] = first.real(), result.im_[0] = first.imag();
    result.re_[1] = second.real(), result.im_[1] = second.imag();
    return result;
  }

  typedef Real Twins __attribute__((vector_size(2 * sizeof(Real)), aligned(alignof(Real))));
  Twins re_, im_;
};

// Divides each numerator by its denominator.
template <class Real>
void divide(std::vector<Rounded<Real>>& numerators, const std::vector<Rounded<Real>>& denominators) {
  for (size_t k = 0; k < numerators.size(); ++k) numerators[k] = numerators[k] * denominators[k].inverse();
}

// An exact inverse costs a hundred products, so all the denominators share one.
inline void divide(std::vector<Exact>& numerators, const std::vector<Exact>& denominators) {
  Exact product = Exact::weight(1, 0);
  for (size_t k = 0; k < numerators.size(); ++k) {
    numerators[k] = numerators[k] * product;
    product = product * denominators[k];
  }
  Exact inverse = product.inverse();
  for (size_t k = numerators.size(); k-- > 0;) {
    numerators[k] = numerators[k] * inverse;
    inverse = inverse * denominators[k];
  }
}

}  // namespace cqnn::fourier
