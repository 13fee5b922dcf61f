// An entangled cluster: its forward pass, and adjoint differentiation.
#pragma once

namespace cqnn {
namespace {

// What a register or a sweep remembers between passes.
struct Status {
  Word norm;
  bool spent;  // whether a backward pass has used up the state
};

// A view of one register. Its memory holds the state's Taylor coefficients, the costate's, and the products
// of the state with its measurements' factors.
class StateVector {
 public:
  StateVector(const Register& reg, const Loops& loops, bool derivatives, Word* memory, Status& status)
      : reg_(reg),
        loops_(loops),
        derivatives_(derivatives),
        state_(memory),
        norm_(status.norm),
        spent_(status.spent) {}

  // Reads tangents and weights from `values`, and writes expectations there.
  CQNN_DEVICE_INLINE void run_forward(Word* values) {
    norm_ = loops_.evolve(reg_, values, state_);
    spent_ = false;
    int product = 0;
    for (const Measurement& measurement : reg_.measurements) {
      Word* ket = vector(measurement.ket);
      for (const Stages& factor : measurement.factors) {
        apply(factor, values, ket, product_state(product));
        ket = product_state(product++);
      }
      measure(measurement.paulis, vector(measurement.bra), ket, values);
    }
  }

  // Turns the adjoints of the expectations among `sources` into those of the angles and weights. This uses
  // up the state, and the products of those expectations' factors, which no other output has.
  CQNN_DEVICE_INLINE void run_backward(Word* values, const auto& sources, Word* adjoints) {
    if (!matters(sources, adjoints)) {
      for (const Stage& stage : reg_.rotations) clear(adjoints + stage.first, stage.ops.size());
      return;
    }
    if (spent_) norm_ = loops_.evolve(reg_, values, state_);
    spent_ = true;
    Word* costate = vector(reg_.n_coefficients);
    int first = 0;
    bool add = reg_.n_coefficients > 1;
    if (add) clear(costate, reg_.n_coefficients * state_stride(reg_));
    for (const Measurement& measurement : reg_.measurements) {
      const auto ket = [&](int n_factors) {
        return n_factors ? product_state(first + n_factors - 1) : vector(measurement.ket);
      };
      int n = measurement.factors.size();
      bool is_source = false;
      for_each_source(measurement, sources, [&](const Stage& stage, Run ops) CQNN_INLINED {
        loops_.apply(stage, ops, adjoints, ket(n), vector(reg_.n_coefficients + measurement.bra), add);
        add = is_source = true;
      });
      if (!is_source) n = 0;
      // The bra takes over each product's memory as that product is no longer needed.
      if (n) apply(measurement.paulis, adjoints, vector(measurement.bra), ket(n));
      for (; n; --n) {
        const Stages& factor = measurement.factors[n - 1];
        if (n > 1 && factor.size() == 1) {
          loops_.measure_and_apply(factor[0], values, ket(n), ket(n - 1), adjoints);
          normalise(factor[0], adjoints);
          continue;
        }
        measure(factor, ket(n), ket(n - 1), adjoints);
        if (n > 1) apply(factor, values, ket(n), ket(n - 1));
      }
      first += measurement.factors.size();
    }
    loops_.unwind(reg_, values, state_, costate, adjoints, norm_);
  }

 private:
  Word* vector(int index) const { return state_ + state_stride(reg_) * index; }
  Word* product_state(int index) const {
    return vector(derivatives_ ? 2 * reg_.n_coefficients + index : reg_.n_coefficients + index % 2);
  }

  // Calls body(stage, ops) for each run of a measurement's Paulis that is among the sources.
  static CQNN_INLINE void for_each_source(const Measurement& measurement, const auto& sources, auto body) {
    for (const Stage& stage : measurement.paulis) {
      for (const Run run : sources) {
        if (const Run ops = run.among(stage.first, stage.ops.size()); ops.begin < ops.end) body(stage, ops);
      }
    }
  }

  CQNN_DEVICE_INLINE bool matters(const auto& sources, const Word* adjoints) const {
    bool any = false;
    for (const Measurement& measurement : reg_.measurements) {
      for_each_source(measurement, sources, [&](const Stage& stage, Run ops) CQNN_INLINED {
        for (int k = ops.begin; k < ops.end; ++k) any |= any_above(magnitude(adjoints[stage.first + k]), 0);
      });
    }
    return in_any_lane(any);
  }

  CQNN_DEVICE_INLINE void measure(const Stages& stages, Word* bra, Word* ket, Word* results) const {
    for (const Stage& stage : stages) {
      loops_.measure(stage, bra, ket, results);
      normalise(stage, results);
    }
  }

  CQNN_DEVICE_INLINE void normalise(const Stage& stage, Word* results) const {
    const Word scale = 1 / norm_;
    share(stage.ops.size(), [&](int k) { results[stage.first + k] *= scale; });
  }

  CQNN_DEVICE_INLINE void apply(const Stages& stages, const Word* weights, Word* in, Word* out) const {
    bool add = false;
    for (const Stage& stage : stages) {
      loops_.apply(stage, {0, int(stage.ops.size())}, weights, in, out, add);
      add = true;
    }
  }

  const Register& reg_;
  const Loops& loops_;
  const bool derivatives_;
  Word* const state_;
  Word& norm_;
  bool& spent_;
};

constexpr int64_t sweep_words(const Sweep& sweep, bool derivatives) {
  return derivatives ? sweep.n_words : 2 * sweep.stride;
}

// The words that all of a plan's states and operators take.
constexpr int64_t state_words(const Plan& plan, bool derivatives) {
  int64_t words = 0;
  for (const Register& reg : plan.registers) words += state_stride(reg) * reg.n_states(derivatives);
  for (const Sweep& sweep : plan.sweeps) words += sweep_words(sweep, derivatives);
  return words;
}

}  // namespace
}  // namespace cqnn
