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

using Vector = std::vector<Exact>;

// The derivative in each weight of a generic sum of the readouts, by the adjoint method.
inline Vector weight_gradient(const Sweep& sweep, const Vector& weights, uint64_t seed) {
  std::vector<Vector> values = {{Exact::weight(1, 0)}};
  for (const Step& step : sweep.steps) {
    const Operation& operation = sweep.operation(step);
    Vector next(operation.size);
    for (const auto& entry : operation.entries) {
      operation.for_each_offset([&](uint32_t to, uint32_t from) {
        next[entry.to + to] += weights[step.first_weight + entry.weight] * values.back()[entry.from + from];
      });
    }
    values.push_back(std::move(next));
  }
  Vector gradient(weights.size()), adjoint(sweep.n_readouts());
  for (Exact& value : adjoint) value = Exact::generic(++seed);
  for (size_t index = sweep.steps.size(); index-- > 0;) {
    const Step& step = sweep.steps[index];
    const Operation& operation = sweep.operation(step);
    Vector before(operation.size_before);
    for (const auto& entry : operation.entries) {
      const size_t weight = step.first_weight + entry.weight;
      operation.for_each_offset([&](uint32_t to, uint32_t from) {
        before[entry.from + from] += weights[weight] * adjoint[entry.to + to];
        gradient[weight] += adjoint[entry.to + to] * values[index][entry.from + from];
      });
    }
    adjoint.swap(before);
  }
  return gradient;
}

inline size_t rank(std::vector<Vector>& rows, Team& team) {
  const Exact minus_one = Exact::weight(kPrime - 1, 0);
  size_t found = 0;
  for (size_t column = 0; column < rows.size(); ++column) {
    team.checkpoint();
    const auto pivot =
        std::find_if(rows.begin() + found, rows.end(), [&](Vector& row) { return !row[column].is_zero(); });
    if (pivot == rows.end()) continue;
    pivot->swap(rows[found]);
    const Vector& lead = rows[found++];
    const Exact scale = minus_one * lead[column].inverse();
    for (Vector& row : std::span(rows).subspan(found)) {
      const Exact factor = row[column] * scale;
      for (size_t k = column; k < row.size(); ++k) row[k] += factor * lead[k];
    }
  }
  return found;
}

// Takes the gradient at n_params points. At point k, encoding e has the phase phases[k * n_encodings + e].
// The weights before `first_constant` are those of rotations.
inline size_t jacobian_rank(const Sweep& sweep, std::span<const uint64_t> weights, size_t first_constant,
                            const uint64_t* phases, size_t n_encodings,
                            const std::vector<Dependence>& dependences, size_t n_params, Budget budget,
                            Team& team) {
  const double products = sweep.products(sweep.steps);
  budget.check(sizeof(Exact) * products * team.size(), 3 * products * n_params);
  const Exact minus_one = Exact::weight(kPrime - 1, 0);
  constexpr int kPlus = kRotationWeights, kMinus = 2 * kRotationWeights;
  std::vector<Vector> rows(n_params, Vector(n_params));
  team.for_each(n_params, [&](int64_t point) {
    team.checkpoint();
    Vector at_point;
    for (uint64_t weight : weights) at_point.push_back(Exact::weight(weight, 0));
    for (const Step& step : sweep.steps) {
      if (step.encoding < 0) continue;
      // The branches are summed, and multiplied by the phase once more, which saves its inverse.
      const Exact phase = Exact::weight(phases[point * n_encodings + step.encoding], 0);
      for (Exact *weight = &at_point[step.first_weight], *end = weight + kRotationWeights; weight < end;
           ++weight) {
        weight[kPlus] = weight[kPlus] * phase * phase;
        *weight = *weight * phase;
        *weight += weight[kPlus], *weight += weight[kMinus];
      }
    }
    const Vector gradient = weight_gradient(sweep, at_point, scramble(point));
    for (const auto [param, first, factor] : dependences) {
      Exact slope = first < first_constant ? Exact{} : gradient[first];
      for (size_t k = first; first < first_constant && k < first + kRotationWeights; ++k) {
        slope += gradient[k] * at_point[k + kPlus];  // times i, which no rank depends on
        slope += gradient[k] * at_point[k + kMinus] * minus_one;
      }
      rows[point][param] += Exact::weight(factor, 0) * slope;
    }
  });
  return rank(rows, team);
}

}  // namespace cqnn::fourier
