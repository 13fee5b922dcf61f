// What each instruction set's build of the kernel offers.
//
// A build includes this file first and only then changes the compiler's target, so that no shared inline
// function is compiled with instructions that the processor may lack.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "../threads.h"
#include "scratch.h"

template <class T>
using List = std::vector<T>;

#include "../core/plan.h"

namespace cqnn {

// Where a job that sums puts its gradient (R, P) and, for kLoss, its mean squared error (R). For kHessian,
// the Hessian's upper triangle (R, P, P) takes the gradient's place.
struct Sums {
  double *gradient, *loss;
};

// For the jobs that read a register's state itself; cqnn/engines/plan/assembly.py explains the fields.
struct Reading {
  struct SignedOp {
    uint32_t flip, phase, negated;
  };

  List<SignedOp> low, high;
  int n_squares;
  List<int> moving;
};

struct Kernel {
  const char* name;
  int lanes;
  double (*state_bytes)(const Plan&, const Reading&, const Job&);  // for one thread
  size_t (*kept_bytes)(const Plan&);                               // for one word of samples
  void (*run)(const Plan&, const Reading&, const Job&, Sums, void* kept, Team&);
};

extern const Kernel kAvx512, kAvx2, kPortable;

// Past this, threads share one sample's states instead of each having its own.
inline constexpr double kMaxPrivateBytes = 1 << 24;

}  // namespace cqnn
