// An entangled cluster: its forward pass, and adjoint differentiation.
#pragma once

#include "pauli_sums.h"
#include "rotations.h"
#include "tiles.h"

namespace cqnn {
namespace {

// A view of one register's memory: a word for the norm and one for whether the state is intact, then the
// state, the costate and the products of the state with its measurements' factors.
class StateVector {
 public:
  StateVector(const Register& reg, Word* memory, bool derivatives, const Crew& crew)
      : reg_(reg),
        crew_(crew),
        derivatives_(derivatives),
        norm_(memory[0]),
        spent_(memory[1]),
        state_(memory + 2) {}

  static int64_t words(const Register& reg, bool derivatives) {
    return 2 + stride(reg) * reg.n_states(derivatives);
  }

  // Reads tangents and weights from `values`, and writes expectations there.
  void run_forward(Word* values) {
    evolve(values);
    int product = 0;
    for (const Measurement& measurement : reg_.measurements) {
      Word* ket = state_;
      for (const Sweep& factor : measurement.factors) {
        apply(factor, values, ket, product_state(product), false);
        ket = product_state(product++);
      }
      measure(measurement.paulis, state_, ket, values);
    }
    spent_ = Word{};
  }

  // Turns the expectations' adjoints into those of the angles and weights.
  void run_backward(Word* values, Word* adjoints) {
    if (!matters(adjoints)) {
      for (const Stage& stage : reg_.rotations) clear(adjoints + stage.first, stage.ops.size());
      return;
    }
    if (spent_[0]) run_forward(values);
    spent_ = broadcast(1);
    Word* costate = state_ + stride(reg_);
    int first = 0;
    for (const Measurement& measurement : reg_.measurements) {
      const auto ket = [&](int n_factors) {
        return n_factors ? product_state(first + n_factors - 1) : state_;
      };
      int n = measurement.factors.size();
      apply(measurement.paulis, adjoints, ket(n), costate, &measurement != reg_.measurements.data());
      // The bra takes over each product's memory as that product is no longer needed.
      if (n) apply(measurement.paulis, adjoints, state_, ket(n), false);
      for (; n; --n) {
        measure(measurement.factors[n - 1], ket(n), ket(n - 1), adjoints);
        if (n > 1) apply(measurement.factors[n - 1], values, ket(n), ket(n - 1), false);
      }
      first += measurement.factors.size();
    }
    for (auto stage = reg_.rotations.rbegin(); stage != reg_.rotations.rend(); ++stage) {
      norm_ = visit(*stage, {state_, true, true}, {costate, true, true}, values, adjoints,
                    [&](Word* a, Word* b, const Word* tangents, Word* derivatives) {
                      return undo_rotations(*stage, tangents, a, b, derivatives, norm_);
                    });
    }
  }

 private:
  static int64_t stride(const Register& reg) { return reg.words(kLanes) + kStagger; }

  Word* product_state(int index) const {
    return state_ + stride(reg_) * (derivatives_ ? 2 + index : 1 + index % 2);
  }

  bool matters(const Word* adjoints) const {
    for (const Measurement& measurement : reg_.measurements) {
      for (const Stage& stage : measurement.paulis) {
        for (size_t k = 0; k < stage.ops.size(); ++k) {
          if (any_above(magnitude(adjoints[stage.first + k]), 0)) return true;
        }
      }
    }
    return false;
  }

  void evolve(const Word* values) {
    norm_ = broadcast(1);
    state_[0] = reg_.wide ? Word{1} : norm_;
    int64_t filled = 1;
    const auto fill = [&](int64_t size) {
      if (size > filled) clear_together(crew_, state_ + filled, size - filled);
      filled = size;
    };
    for (const Stage& stage : reg_.rotations) {
      if (reg_.wide) fill((int64_t(1) << stage.bits) / kLanes);
      norm_ = visit(stage, {state_, true, true}, {}, values, nullptr,
                    [&](Word* a, Word*, const Word* tangents, Word*) {
                      return apply_rotations(stage, tangents, a, filled, norm_);
                    });
      if (!reg_.wide) filled = reg_.words(kLanes);
    }
    fill(reg_.words(kLanes));
  }

  void measure(const Sweep& sweep, Word* bra, Word* ket, Word* results) const {
    const Word scale = 1 / norm_;
    for (const Stage& stage : sweep) {
      visit(stage, {bra, true}, {ket, true}, nullptr, results,
            [&](Word* a, Word* b, const Word*, Word* overlaps) {
              measure_paulis(stage, a, b, overlaps);
              return Word{};
            });
      for (size_t k = 0; k < stage.ops.size(); ++k) results[stage.first + k] *= scale;
    }
  }

  void apply(const Sweep& sweep, const Word* weights, Word* in, Word* out, bool add) const {
    for (const Stage& stage : sweep) {
      visit(stage, {in, true}, {out, add, true}, weights, nullptr,
            [&](Word* a, Word* b, const Word* own, Word*) {
              apply_paulis(stage, own, a, b, add);
              return Word{};
            });
      add = true;
    }
  }

  template <class Body>
  Word visit(const Stage& stage, Access a, Access b, const Word* inputs, Word* results, Body body) const {
    if (inputs) inputs += stage.first;
    if (results) results += stage.first;
    return reg_.wide ? for_each_tile(crew_, stage, a, b, inputs, results, body)
                     : body(a.words, b.words, inputs, results);
  }

  const Register& reg_;
  const Crew& crew_;
  const bool derivatives_;
  Word &norm_, &spent_;
  Word* const state_;
};

}  // namespace
}  // namespace cqnn
