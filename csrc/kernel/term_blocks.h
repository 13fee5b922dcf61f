// The chain rule's two long loops, over blocks of terms whose features stay in registers.
#pragma once

#include "word.h"

namespace cqnn {
namespace {

constexpr int kBlockWidth = 8;

// Calls body(block, row, features) for each row, with an array of its terms' features.
CQNN_INLINE void for_each_row(const List<TermBlock>& blocks, const Word* features, auto body) {
  for (const TermBlock& block : blocks) {
    with_constant<kBlockWidth>(block.features.size(), [&]<int kWidth>() CQNN_INLINED {
      Word own[kWidth];
      CQNN_UNROLL for (int k = 0; k < kWidth; ++k) own[k] = features[block.features[k]];
      for (const TermRow row : block.rows) body(block, row, own);
    });
  }
}

void sum_varying_slots(const SlotTerms& table, const double* slopes, const Word* features, Word* values) {
  for_each_row(table.varying_blocks, features,
               [&](const TermBlock& block, TermRow row, auto& own) CQNN_INLINED {
                 const double* slope = slopes + row.first_term;
                 Word sum = block.continues ? values[row.slot] : Word{};
                 CQNN_UNROLL for (const Word& feature : own) sum += *slope++ * feature;
                 values[row.slot] = sum;
               });
}

// Adds to the derivative in each term's slope.
void add_slope_derivatives(const SlotTerms& table, const Word* d_slots, const Word* features,
                           Word* d_slopes) {
  for_each_row(table.trainable_blocks, features, [&](const TermBlock&, TermRow row, auto& own) CQNN_INLINED {
    const Word d_slot = d_slots[row.slot];
    Word* d_slope = d_slopes + row.first_term;
    CQNN_UNROLL for (const Word& feature : own)* d_slope++ += d_slot * feature;
  });
}

// The gradient that those make, summed over the lanes.
void sum_gradient(const SlotTerms& table, const Word* d_slopes, double* gradient) {
  std::fill_n(gradient, table.n_params, 0);
  for (const SlotTerm& term : table.terms) {
    if (term.param < table.n_params) gradient[term.param] += term.coefficient * sum_of_lanes(*d_slopes);
    ++d_slopes;
  }
}

}  // namespace
}  // namespace cqnn
