// An unentangled qubit, as three real numbers.
#pragma once

namespace cqnn {
namespace {

struct Vector {
  Word x, y, z;

  // Rotates about an axis, and returns the component along it.
  CQNN_INLINE Word rotate(int axis, Word sine, Word cosine) {
    const auto turn = [&](Word& a, Word& b) {
      const Word old_a = a;
      a = cosine * a - sine * b;
      b = cosine * b + sine * old_a;
    };
    if (axis == 0) return turn(y, z), x;
    if (axis == 1) return turn(z, x), y;
    return turn(x, y), z;
  }
};

inline void run_forward(const LoneQubit& qubit, Word* values, const Word* cosines) {
  Vector v{Word{}, Word{}, broadcast(1)};
  int slot = qubit.first_angle;
  for (const int axis : qubit.axes) {
    v.rotate(axis, values[slot], cosines[slot]);
    ++slot;
  }
  Word* out = values + qubit.vector;
  out[0] = v.x, out[1] = v.y, out[2] = v.z;
}

// Each derivative is one component of the torque, vector × adjoint, rotated back to that gate.
inline void run_backward(const LoneQubit& qubit, const Word* values, const Word* cosines, Word* adjoints) {
  const Word *v = values + qubit.vector, *w = adjoints + qubit.vector;
  Vector torque{v[1] * w[2] - v[2] * w[1], v[2] * w[0] - v[0] * w[2], v[0] * w[1] - v[1] * w[0]};
  for (int gate = qubit.axes.size(); gate--;) {
    const int slot = qubit.first_angle + gate;
    adjoints[slot] = torque.rotate(qubit.axes[gate], -values[slot], cosines[slot]);
  }
}

}  // namespace
}  // namespace cqnn
