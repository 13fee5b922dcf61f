// Between slots on one side, and parameters and features on the other. T is a double or a Word.
// `features` goes on with the feature that is always 1, and then the nodes'. `slopes[t]` is the slope of term
// t.
#pragma once

namespace cqnn {
namespace {

// A term's coefficient × parameter.
inline double slope(const SlotTerms& table, const SlotTerm& term, const double* params) {
  return term.coefficient * (term.param < table.n_params ? params[term.param] : 1.0);
}

inline void bind_slopes(const SlotTerms& table, const double* params, double* slopes) {
  for (const SlotTerm& term : table.terms) *slopes++ = slope(table, term, params);
}

template <class T>
inline T slot_value(const SlotTerms& table, int slot, auto slopes, const T* features) {
  T value{};
  for (int t = table.first_term[slot], end = table.first_term[slot + 1]; t < end; ++t) {
    value += slopes[t] * features[table.terms[t].feature];
  }
  return value;
}

// What a term adds to its parameter's derivative.
template <class T>
inline T param_derivative(const SlotTerm& term, const T* d_slots, const T* features) {
  return term.coefficient * d_slots[term.slot] * features[term.feature];
}

template <class T>
inline void add_param_derivatives(const SlotTerms& table, const T* d_slots, const T* features, T* d_params) {
  for (const SlotTerm& term : table.trainable)
    d_params[term.param] += param_derivative(term, d_slots, features);
}

template <class T>
inline void add_feature_derivatives(const SlotTerms& table, const T* d_slots, auto slopes, T* d_features) {
  for (int t = 0, end = table.terms.size(); t < end; ++t) {
    const SlotTerm& term = table.terms[t];
    if (term.feature < table.n_features) d_features[term.feature] += slopes[t] * d_slots[term.slot];
  }
}

}  // namespace
}  // namespace cqnn
