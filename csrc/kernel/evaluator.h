// One word of samples through a whole plan, forward and backward.
#pragma once

#include "bloch.h"
#include "chain_rule.h"
#include "state_vector.h"
#include "trig.h"

namespace cqnn {
namespace {

class Evaluator {
 public:
  Evaluator(const Plan& plan, bool derivatives, Crew crew)
      : plan_(plan),
        table_(plan.table),
        crew_(crew),
        derivatives_(derivatives),
        scratch_(place(nullptr) * sizeof(Word)) {
    place(static_cast<Word*>(scratch_.data()));
    clear(features, table_.n_features);
    features[table_.n_features] = broadcast(1);
  }

  // Works out all that does not depend on the sample.
  void bind(const double* params) {
    bind_slopes(table_, params, slopes());
    evaluate(table_.uniform);
  }

  // From `features` to output(0), output(1), …
  void run_forward() {
    evaluate(table_.varying);
    for (const LoneQubit& qubit : plan_.lone_qubits) cqnn::run_forward(qubit, values_, cosines_);
    for_each_register([&](StateVector state) { state.run_forward(values_); });
    Word* result = values_ + plan_.readouts.first;
    for (const auto& polynomial : plan_.readouts.polynomials) {
      Word sum{};
      for (const auto& [coefficient, operands] : polynomial) {
        Word product = broadcast(coefficient);
        for (const int operand : operands) product *= values_[operand];
        sum += product;
      }
      *result++ = sum;
    }
  }

  Word output(int index) const {
    const Word value = values_[first_output() + index];
    return plan_.readouts.absolute ? magnitude(value) : value;
  }

  // Finds the slots' derivatives of Σ cotangent(i)·output(i).
  template <class Cotangent>
  void run_backward(Cotangent cotangent) {
    clear(adjoints_ + plan_.n_angles, first_output() - plan_.n_angles);
    for (int index = 0; index < plan_.readouts.n_outputs; ++index) {
      const Word value = values_[first_output() + index], weight = cotangent(index);
      adjoints_[first_output() + index] =
          plan_.readouts.absolute ? (value == 0 ? Word{} : flipped(weight, Bits(value) & kSignBit)) : weight;
    }
    for (int index = plan_.readouts.polynomials.size(); index--;) {
      const Word adjoint = adjoints_[plan_.readouts.first + index];
      for (const auto& [coefficient, operands] : plan_.readouts.polynomials[index]) {
        differentiate_product(operands.data(), operands.size(), coefficient * adjoint);
      }
    }
    for (const LoneQubit& qubit : plan_.lone_qubits) cqnn::run_backward(qubit, values_, cosines_, adjoints_);
    for_each_register([&](StateVector state) { state.run_backward(values_, adjoints_); });
  }

  void add_to_d_params() { add_param_derivatives(table_, adjoints_, features, d_params); }

  void find_d_features() {
    clear(d_features, table_.n_features);
    add_feature_derivatives(table_, adjoints_, slopes(), d_features);
  }

  Word *features, *d_features, *d_params;

 private:
  // Points the arrays into `memory`, and returns the words that they take.
  int64_t place(Word* memory) {
    int64_t used = 0;
    const auto take = [&](int64_t words) {
      used += words;
      return memory ? memory + used - words : nullptr;
    };
    features = take(table_.n_features + 1);
    d_features = take(table_.n_features);
    d_params = take(derivatives_ ? table_.n_params : 0);
    values_ = take(plan_.readouts.n_values());
    adjoints_ = take(derivatives_ ? plan_.readouts.n_values() : 0);
    cosines_ = take(plan_.n_angles);
    prefixes_ = take(plan_.longest_product);
    slopes_ = take(table_.terms.size() / kLanes + 1);
    registers_ = take(0);
    for (const Register& reg : plan_.registers) take(StateVector::words(reg, derivatives_));
    return used;
  }

  double* slopes() const { return reinterpret_cast<double*>(slopes_); }
  int first_output() const { return plan_.readouts.n_values() - plan_.readouts.n_outputs; }

  // An angle's value is the tangent of its half for a register, and its sine for a lone qubit.
  void evaluate(const std::vector<int32_t>& slots) {
    const int n_tangents = plan_.n_tangents, n_angles = plan_.n_angles;
    for (const int slot : slots) {
      const Word value = slot_value(table_, slot, slopes(), features);
      if (slot < n_tangents) {
        values_[slot] = half_tangent(value);
      } else if (slot < n_angles) {
        sine_and_cosine(value, values_[slot], cosines_[slot]);
      } else {
        values_[slot] = value;
      }
    }
  }

  CQNN_INLINE void differentiate_product(const int32_t* operands, int count, Word adjoint) {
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
    Word* memory = registers_;
    for (const Register& reg : plan_.registers) {
      body(StateVector(reg, memory, derivatives_, crew_));
      memory += StateVector::words(reg, derivatives_);
    }
  }

  const Plan& plan_;
  const Table& table_;
  const Crew crew_;
  const bool derivatives_;
  Word *values_, *adjoints_, *cosines_, *prefixes_, *slopes_, *registers_;
  const Scratch scratch_;
};

}  // namespace
}  // namespace cqnn
