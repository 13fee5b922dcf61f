// The arithmetic of a step of descent, for which NumPy would need a dozen calls.
#pragma once

#include <cmath>

#include "arrays.h"

namespace cqnn {

// cqnn/training/descent.py has the same rule for arrays on a GPU.
inline py::tuple adam_step(py::object params, py::object total, py::object squares, py::object gradient,
                           double rate, int64_t count) {
  const Doubles start = checked("params", params, {-1, -1});
  const Shape shape{start.shape(0), start.shape(1)};
  const Doubles given[] = {checked("total", total, shape), checked("squares", squares, shape),
                           checked("gradient", gradient, shape)};
  Doubles found[] = {new_array(shape), new_array(shape), new_array(shape)};
  const double *p = start.data(), *t = given[0].data(), *s = given[1].data(), *g = given[2].data();
  double *new_p = found[0].mutable_data(), *new_t = found[1].mutable_data(), *new_s = found[2].mutable_data();
  const double to_mean = 0.1 / (1 - std::pow(0.9, count)),
               to_rms = std::sqrt(0.001 / (1 - std::pow(0.999, count)));
  const double factor = -rate * to_mean / to_rms, floor = 1e-8 / to_rms;
  for (py::ssize_t i = 0, size = start.size(); i < size; ++i) {
    new_t[i] = 0.9 * t[i] + g[i];
    new_s[i] = 0.999 * s[i] + g[i] * g[i];
    new_p[i] = p[i] + new_t[i] * factor / (std::sqrt(new_s[i]) + floor);
  }
  return py::make_tuple(found[0], found[1], found[2]);
}

inline bool rows_exceed(py::handle value, double least) {
  if (!is_plain(value)) return false;
  const auto rows = py::reinterpret_borrow<Doubles>(value).unchecked<2>();
  for (py::ssize_t row = 0; row < rows.shape(0); ++row) {
    double square = 0;
    for (py::ssize_t i = 0; i < rows.shape(1); ++i) square += rows(row, i) * rows(row, i);
    if (!(square > least && std::isfinite(square))) return false;
  }
  return true;
}

}  // namespace cqnn
