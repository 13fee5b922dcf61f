// Reading a plan from the nested tuples of cqnn/engines/plan/parts.py.
#pragma once

#include "../python.h"
#include "kernel.h"

namespace cqnn {

template <class T>
  requires std::is_arithmetic_v<T>
void read(py::handle value, T& number) {
  number = value.cast<T>();
}

template <class T>
void read(py::handle values, List<T>& list) {
  list.reserve(py::len(values));
  for (const py::handle value : values) read(value, list.emplace_back());
}

template <class... Fields>
void read_fields(py::handle value, Fields&... fields) {
  const auto tuple = value.cast<py::tuple>();
  if (tuple.size() != sizeof...(fields))
    throw py::type_error("this build of the kernel is out of date; reinstall cqnn");
  size_t index = 0;
  (read(tuple[index++], fields), ...);
}

inline void read(py::handle h, Term& t) { read_fields(h, t.slot, t.param, t.feature, t.coefficient); }
inline void read(py::handle h, Op& op) { read_fields(h, op.flip, op.phase); }
inline void read(py::handle h, Pass& p) { read_fields(h, p.size, p.bits, p.start, p.offsets, p.steps); }
inline void read(py::handle h, Measurement& m) { read_fields(h, m.factors, m.paulis); }
inline void read(py::handle h, LoneQubit& q) { read_fields(h, q.axes, q.first_angle, q.vector); }
inline void read(py::handle h, Product& p) { read_fields(h, p.coefficient, p.operands); }
inline void read(py::handle h, Run& r) { read_fields(h, r.begin, r.end); }

inline void read(py::handle h, Table& t) {
  read_fields(h, t.n_slots, t.n_params, t.n_features, t.terms, t.trainable, t.first_term, t.first_trainable,
              t.varying, t.uniform);
}

inline void read(py::handle h, Stage& s) {
  read_fields(h, s.bits, s.tile_bits, s.first, s.ops, s.passes, s.inner, s.outer, s.outer_phases);
}

inline void read(py::handle h, Register& r) {
  read_fields(h, r.bits, r.wide, r.n_factors, r.rotations, r.measurements);
}

inline void read(py::handle h, Plan& p) {
  read_fields(h, p.table, p.registers, p.lone_qubits, p.polynomials, p.sources, p.n_tangents, p.n_angles,
              p.n_values, p.n_outputs, p.longest_product, p.absolute, p.wide, p.cost);
}

template <class T>
T from_python(py::handle value) {
  T part;
  read(value, part);
  return part;
}

}  // namespace cqnn
