// One word of samples through a whole plan, forward and backward.
//
// On a GPU, several threads may run this for one sample. Any of them can read its memory, but they write it
// only inside `share`, `clear` or the Loops, which keep them in step.
#pragma once

#include "bloch.h"
#include "chain_rule.h"
#include "state_vector.h"
#include "tape.h"
#include "trig.h"
// After state_vector.h, which supplies Status.
#include "operator_sweep.h"

namespace cqnn {
namespace {

// Where an evaluator's arrays start in its memory, in words. The features come first.
struct Layout {
  constexpr Layout(const Plan& plan, bool derivatives)
      : d_features(plan.table.n_features + 1 + plan.table.n_nodes),
        values(d_features + plan.table.n_features),
        adjoints(values + plan.n_values),
        cosines(adjoints + derivatives * plan.n_values),
        prefixes(cosines + plan.n_angles - plan.n_tangents),
        size(prefixes + plan.longest_product) {}

  int64_t d_features, values, adjoints, cosines, prefixes, size;
};

class Evaluator {
 public:
  // There is a Status for each register or sweep, which no other thread sees.
  CQNN_DEVICE_INLINE Evaluator(const Plan& plan, const Loops& loops, bool derivatives, Word* memory,
                               Word* states, Status* statuses)
      : Evaluator(plan, loops, derivatives, memory, states, statuses, Layout(plan, derivatives)) {}

  // Works out all that does not depend on the sample.
  CQNN_DEVICE_INLINE void bind(Slopes slopes) {
    slopes_ = slopes;
    once([&] { features[table_.n_features] = broadcast(1); });
    evaluate_nodes(table_, {0, table_.n_uniform_levels}, slopes_, features, values_);
    share_across_lanes(table_.uniform.size(), [&](int index) CQNN_INLINED {
      const int slot = table_.uniform[index];
      set_slot(slot, slot_value(table_, slot, slopes_, features),
               [](Word& place, Word value) { set_in_all_lanes(place, value); });
    });
  }

  // From `features` to output(0), output(1), …
  CQNN_DEVICE_INLINE void run_forward() {
    evaluate_nodes(table_, {table_.n_uniform_levels, int(table_.levels.size())}, slopes_, features, values_);
    sum_varying_slots(table_, slopes_, features, values_);
    share(table_.varying.size(), [&](int index) CQNN_INLINED {
      const int slot = table_.varying[index];
      set_slot(slot, values_[slot], [](Word& place, Word value) { place = value; });
    });
    share(plan_.lone_qubits.size(),
          [&](int qubit) { cqnn::run_forward(plan_.lone_qubits[qubit], values_, cosines_); });
    for_each_register([&](StateVector state) CQNN_INLINED { state.run_forward(values_); });
    for_each_sweep([&](OperatorSweep sweep) CQNN_INLINED { sweep.run_forward(values_, cosines_); });
    once([&] { evaluate_polynomials(); });
  }

  Word output(int index) const { return with_sign(index, values_[first_output() + index]); }

  // Finds the slots' derivatives of Σ cotangent(i)·output(i), in `adjoints`.
  template <class Cotangent>
  CQNN_DEVICE_INLINE void run_backward(Cotangent cotangent) {
    const Run everything[] = {{plan_.n_angles, first_output()}};
    run_backward({0, plan_.n_outputs}, everything, cotangent);
  }

  // The same for one output, at a cost that does not grow with the others. Once for each forward pass.
  CQNN_DEVICE_INLINE void differentiate_output(int index) {
    run_backward({index, index + 1}, plan_.sources[index], [&](int) { return broadcast(1); });
  }

  CQNN_DEVICE_INLINE void find_d_features() {
    clear(d_features, table_.n_features);
    once([&] { add_feature_derivatives(table_, adjoints, slopes_, d_features); });
  }

  // Ends a backward pass, once every other slot has its adjoint.
  CQNN_DEVICE_INLINE void differentiate_arguments() {
    differentiate_nodes(table_, slopes_, values_, adjoints);
  }

  Word *const features, *const d_features, *const adjoints;

 private:
  CQNN_DEVICE_INLINE Evaluator(const Plan& plan, const Loops& loops, bool derivatives, Word* memory,
                               Word* states, Status* statuses, Layout at)
      : features(memory),
        d_features(memory + at.d_features),
        adjoints(memory + at.adjoints),
        plan_(plan),
        table_(plan.table),
        loops_(loops),
        derivatives_(derivatives),
        values_(memory + at.values),
        cosines_(memory + at.cosines - plan.n_tangents),
        prefixes_(memory + at.prefixes),
        states_(states),
        statuses_(statuses) {}

  int first_polynomial() const { return plan_.n_values - plan_.polynomials.size(); }
  int first_output() const { return plan_.n_values - plan_.n_outputs; }

  Word with_sign(int output, Word word) const {
    if (!plan_.signs.size()) return word;
    const Word value = values_[plan_.signs[output]];
    return value > 0 ? word : value < 0 ? -word : Word{} * value;
  }

  template <class Body>
  static CQNN_INLINE void once(Body body) {
    share(1, [&](int) CQNN_INLINED { body(); });
  }

  // An angle's value is the tangent of its half for a register, and otherwise its sine.
  CQNN_INLINE void set_slot(int slot, Word value, auto set) {
    if (slot < plan_.n_tangents) {
      value = half_tangent(value, plan_.shifts[slot]);
    } else if (slot < plan_.n_angles) {
      Word cosine;
      sine_and_cosine(value, value, cosine);
      set(cosines_[slot], cosine);
    }
    set(values_[slot], value);
  }

  CQNN_INLINE void evaluate_polynomials() {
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

  // Beyond the angles, only the `sources` of these outputs get adjoints, and no others are read.
  CQNN_DEVICE_INLINE void run_backward(Run outputs, const auto& sources, auto cotangent) {
    for (const Run run : sources) clear(adjoints + run.begin, run.end - run.begin);
    once([&] { differentiate_polynomials(outputs, sources, cotangent); });
    share(plan_.lone_qubits.size(),
          [&](int qubit) { cqnn::run_backward(plan_.lone_qubits[qubit], values_, cosines_, adjoints); });
    for_each_register([&](StateVector state)
                          CQNN_INLINED { state.run_backward(values_, sources, adjoints); });
    for_each_sweep([&](OperatorSweep sweep)
                       CQNN_INLINED { sweep.run_backward(values_, cosines_, sources, adjoints); });
    differentiate_arguments();
  }

  CQNN_INLINE void differentiate_polynomials(Run outputs, const auto& sources, auto cotangent) {
    const int n_inner = first_output() - first_polynomial();
    for (int index = outputs.begin; index < outputs.end; ++index)
      differentiate_polynomial(n_inner + index, with_sign(index, cotangent(index)));
    for (const Run run : sources) {
      const Run inner = run.among(first_polynomial(), n_inner);
      for (int index = inner.end; index-- > inner.begin;)
        differentiate_polynomial(index, adjoints[first_polynomial() + index]);
    }
  }

  CQNN_INLINE void differentiate_polynomial(int index, Word adjoint) {
    for (const Product& term : plan_.polynomials[index])
      differentiate(term.operands, term.coefficient * adjoint);
  }

  CQNN_INLINE void differentiate(const List<int>& operands, Word adjoint) {
    const int count = operands.size();
    if (count == 1) {
      adjoints[operands[0]] += adjoint;
      return;
    }
    Word prefix = broadcast(1);
    for (int k = 0; k < count; ++k) {
      prefixes_[k] = prefix;
      prefix *= values_[operands[k]];
    }
    for (int k = count; k--; adjoint *= values_[operands[k]]) adjoints[operands[k]] += adjoint * prefixes_[k];
  }

  template <class Body>
  CQNN_DEVICE_INLINE void for_each_register(Body body) {
    Word* states = states_;
    Status* status = statuses_;
    for (const Register& reg : plan_.registers) {
      body(StateVector(reg, loops_, derivatives_, states, *status++));
      states += state_stride(reg) * reg.n_states(derivatives_);
    }
  }

  // A plan has sweeps in place of registers, and a GPU's has none.
  template <class Body>
  CQNN_DEVICE_INLINE void for_each_sweep(Body body) {
    Word* memory = states_;
    Status* status = statuses_;
    for (const Sweep& sweep : plan_.sweeps) {
      body(OperatorSweep(sweep, plan_, loops_, derivatives_, memory, *status++));
      memory += sweep_words(sweep, derivatives_);
    }
  }

  const Plan& plan_;
  const SlotTerms& table_;
  const Loops loops_;
  const bool derivatives_;
  Word *const values_, *const cosines_, *const prefixes_, *const states_;
  Status* const statuses_;
  Slopes slopes_{};
};

}  // namespace
}  // namespace cqnn
