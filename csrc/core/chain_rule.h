// Between slots on one side, and parameters and features on the other. T is a double or a Word.
// `features` and `d_features` have one extra entry, for the feature that is always 1.
#pragma once

namespace cqnn {
namespace {

// Each term's coefficient × parameter.
inline void bind_slopes(const Table& table, const double* params, double* slopes) {
  for (const Term& term : table.terms) {
    *slopes++ = term.coefficient * (term.param < table.n_params ? params[term.param] : 1.0);
  }
}

template <class T>
inline T slot_value(const Table& table, int slot, const double* slopes, const T* features) {
  T value{};
  for (int t = table.first_term[slot], end = table.first_term[slot + 1]; t < end; ++t) {
    value += slopes[t] * features[table.terms[t].feature];
  }
  return value;
}

template <class T>
inline void add_param_derivatives(const Table& table, const T* d_slots, const T* features, T* d_params) {
  for (const Term& term : table.trainable) {
    d_params[term.param] += term.coefficient * d_slots[term.slot] * features[term.feature];
  }
}

template <class T>
inline void add_feature_derivatives(const Table& table, const T* d_slots, const double* slopes,
                                    T* d_features) {
  for (const Term& term : table.terms) {
    const double slope = *slopes++;
    if (term.feature < table.n_features) d_features[term.feature] += slope * d_slots[term.slot];
  }
}

}  // namespace
}  // namespace cqnn
