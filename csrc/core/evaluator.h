// One word of samples through a whole plan, forward and backward.
#pragma once

#include "bloch.h"
#include "chain_rule.h"
#include "state_vector.h"
#include "trig.h"

namespace cqnn {
namespace {

// Where an evaluator's arrays start in its memory, in words.
struct Layout {
  constexpr Layout(const Plan& plan, bool derivatives)
      : d_features(plan.table.n_features + 1),
        d_params(d_features + plan.table.n_features),
        values(d_params + derivatives * plan.table.n_params),
        adjoints(values + plan.n_values),
        cosines(adjoints + derivatives * plan.n_values),
        prefixes(cosines + plan.n_angles),
        notes(prefixes + plan.longest_product),
        slopes(notes + 2 * plan.registers.size()),
        size(slopes + plan.table.terms.size() * sizeof(double) / sizeof(Word) + 1) {}

  int64_t d_features, d_params, values, adjoints, cosines, prefixes, notes, slopes, size;
};

class Evaluator {
 public:
  Evaluator(const Plan& plan, const Loops& loops, bool derivatives, Word* memory, Word* states)
      : Evaluator(plan, loops, derivatives, memory, states, Layout(plan, derivatives)) {}

  // Works out all that does not depend on the sample.
  void bind(const double* params) {
    features[table_.n_features] = broadcast(1);
    bind_slopes(table_, params, slopes_);
    evaluate(table_.uniform);
  }

  // From `features` to output(0), output(1), …
  void run_forward() {
    evaluate(table_.varying);
    for (const LoneQubit& qubit : plan_.lone_qubits) cqnn::run_forward(qubit, values_, cosines_);
    for_each_register([&](StateVector state) { state.run_forward(values_); });
    Word* result = values_ + first_polynomial();
    for (const List<Product>& polynomial : plan_.polynomials) {
      Word sum{};
      for (const Product& term : polynomial) {
        Word product = broadcast(term.coefficient);
        for (const int operand : term.operands) product *= values_[operand];
        sum += product;
      }
      *result++ = sum;
    }
  }

  Word output(int index) const {
    const Word value = values_[first_output() + index];
    return plan_.absolute ? magnitude(value) : value;
  }

  // Finds the slots' derivatives of Σ cotangent(i)·output(i).
  template <class Cotangent>
  void run_backward(Cotangent cotangent) {
    clear(adjoints_ + plan_.n_angles, first_output() - plan_.n_angles);
    for (int index = 0; index < plan_.n_outputs; ++index) {
      const Word value = values_[first_output() + index], weight = cotangent(index);
      adjoints_[first_output() + index] = plan_.absolute ? (value > 0   ? weight
                                                            : value < 0 ? -weight
                                                                        : Word{})
                                                         : weight;
    }
    for (int index = plan_.polynomials.size(); index--;) {
      const Word adjoint = adjoints_[first_polynomial() + index];
      for (const Product& term : plan_.polynomials[index])
        differentiate(term.operands, term.coefficient * adjoint);
    }
    for (const LoneQubit& qubit : plan_.lone_qubits) cqnn::run_backward(qubit, values_, cosines_, adjoints_);
    for_each_register([&](StateVector state) { state.run_backward(values_, adjoints_); });
  }

  void add_to_d_params() { add_param_derivatives(table_, adjoints_, features, d_params); }

  void find_d_features() {
    clear(d_features, table_.n_features);
    add_feature_derivatives(table_, adjoints_, slopes_, d_features);
  }

  Word *const features, *const d_features, *const d_params;

 private:
  Evaluator(const Plan& plan, const Loops& loops, bool derivatives, Word* memory, Word* states, Layout at)
      : features(memory),
        d_features(memory + at.d_features),
        d_params(memory + at.d_params),
        plan_(plan),
        table_(plan.table),
        loops_(loops),
        derivatives_(derivatives),
        values_(memory + at.values),
        adjoints_(memory + at.adjoints),
        cosines_(memory + at.cosines),
        prefixes_(memory + at.prefixes),
        notes_(memory + at.notes),
        states_(states),
        slopes_(reinterpret_cast<double*>(memory + at.slopes)) {}

  int first_polynomial() const { return plan_.n_values - plan_.polynomials.size(); }
  int first_output() const { return plan_.n_values - plan_.n_outputs; }

  // An angle's value is the tangent of its half for a register, and its sine for a lone qubit.
  void evaluate(const List<int>& slots) {
    const int n_tangents = plan_.n_tangents, n_angles = plan_.n_angles;
    for (const int slot : slots) {
      const Word value = slot_value(table_, slot, slopes_, features);
      if (slot < n_tangents) {
        values_[slot] = half_tangent(value);
      } else if (slot < n_angles) {
        sine_and_cosine(value, values_[slot], cosines_[slot]);
      } else {
        values_[slot] = value;
      }
    }
  }

  CQNN_INLINE void differentiate(const List<int>& operands, Word adjoint) {
    const int count = operands.size();
    if (count == 1) {
      adjoints_[operands[0]] += adjoint;
      return;
    }
    Word prefix = broadcast(1);
    for (int k = 0; k < count; ++k) {
      prefixes_[k] = prefix;
      prefix *= values_[operands[k]];
    }
    for (int k = count; k--; adjoint *= values_[operands[k]])
      adjoints_[operands[k]] += adjoint * prefixes_[k];
  }

  template <class Body>
  void for_each_register(Body body) {
    Word *states = states_, *notes = notes_;
    for (const Register& reg : plan_.registers) {
      body(StateVector(reg, loops_, derivatives_, states, notes));
      states += state_stride(reg) * reg.n_states(derivatives_);
      notes += 2;
    }
  }

  const Plan& plan_;
  const Table& table_;
  const Loops loops_;
  const bool derivatives_;
  Word *const values_, *const adjoints_, *const cosines_, *const prefixes_, *const notes_, *const states_;
  double* const slopes_;
};

}  // namespace
}  // namespace cqnn
