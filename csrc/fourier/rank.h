// The exact rank of the outputs' Jacobian in the parameters.
#pragma once

#include "../threads.h"
#include "sweep.h"

namespace cqnn::fourier {

// A parameter enters, with this factor, the angle of the rotation or the constant whose weight is given.
struct Dependence {
  uint32_t param, weight;
  uint64_t factor;
};

// Takes the gradient at n_params points. At point k, encoding e has the phase phases[k * n_encodings + e].
// The weights before `first_constant` are those of rotations.
size_t jacobian_rank(const Sweep& sweep, std::span<const uint64_t> weights, size_t first_constant,
                     const uint64_t* phases, size_t n_encodings, const std::vector<Dependence>& dependences,
                     size_t n_params, Budget budget, Team& team);

}  // namespace cqnn::fourier
