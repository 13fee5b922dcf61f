// What each instruction set's build of the kernel offers.
//
// A build includes this file first and only then changes the compiler's target, so that no shared inline
// function is compiled with instructions that the processor may lack.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <optional>

#include "../threads.h"
#include "plan.h"
#include "scratch.h"

namespace cqnn {

// R parameter sets × K samples, with m outputs, P parameters and F features. Null arrays are left out.
struct Job {
  int64_t n_sets = 0, n_samples = 0;
  const double* params = nullptr;     // (R, P)
  const double* features = nullptr;   // (K, F)
  const double* targets = nullptr;    // (K, m), to differentiate the mean squared error
  const double* cotangent = nullptr;  // (R, K, m), to differentiate Σ cotangent·F
  double* outputs = nullptr;          // (R, K, m)
  double* loss = nullptr;             // (R)
  double* gradient = nullptr;         // (R, P)
  double* jacobian = nullptr;         // (R, K, m, P)
  double* d_features = nullptr;       // (R, K, F) with a cotangent, or else (R, K, m, F)

  bool derivatives() const { return gradient || jacobian || d_features; }
};

struct Kernel {
  const char* name;
  int lanes, pass_size, max_narrow_bits;
  void (*run)(const Plan&, const Job&, Team&);
};

extern const Kernel kAvx512, kAvx2, kPortable;

// The bytes of state that one thread needs.
inline double state_bytes(const Plan& plan, int lanes, bool derivatives) {
  double words = 0;
  for (const Register& reg : plan.registers) words += double(reg.words(lanes)) * reg.n_states(derivatives);
  return words * lanes * sizeof(double);
}

// Past this, threads share one sample's states instead of each having its own.
inline constexpr double kMaxPrivateBytes = 1 << 24;

}  // namespace cqnn
