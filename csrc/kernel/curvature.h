// Second derivatives in the parameters, from the overlaps of tangent states T.
//
// For angles a ≤ b, the Fisher information is ⟨T_a|T_b⟩ − g_a·g_b, where g_a = ⟨i·ψ|T_a⟩. A readout M has the
// second derivative ⟨T_a|M·T_b − V_b⟩/2, where V_b is what T_b would be with M·ψ for the final state.
#pragma once

#include "tangents.h"

namespace cqnn {
namespace {

class Curvature {
 public:
  static int64_t words(const Plan& plan, const Reading& reading, bool hessian) {
    const int64_t n = reading.moving.size();
    return Tangents::words(plan, reading, 1 + hessian) + n * n + plan.table.trainable.size();
  }

  Curvature(Evaluator& evaluator, OpenRegister open, Word* memory, bool hessian)
      : evaluator_(evaluator),
        open_(open),
        table_(open.plan.table),
        n_(open.reading.moving.size()),
        hessian_(hessian),
        tangents_(open, memory, 1 + hessian),
        matrix_(tangents_.vector(n_)),
        slopes_(matrix_ + n_ * n_),
        index_of_(table_.n_slots, -1) {
    for (int a = 0; a < n_; ++a) index_of_[open.reading.moving[a]] = a;
  }

  // After a forward pass. The plan's output is ⟨ψ|i|ψ⟩, whose backward pass finds g.
  void find_fisher() {
    clear(matrix_, n_ * n_);
    add_outer_product(0, -1);
    if (!n_) return;
    open_.evolve();
    clear(open_.costate(), words_of(open_.reg()));
    tangents_.find(evaluator_.adjoints);
    add_overlaps(1);
  }

  // Likewise for Σ residual(i)²/2, where the residuals have the outputs' derivatives.
  void find_hessian(auto residual) {
    clear(matrix_, n_ * n_);
    for (int i = 0; i < open_.plan.n_outputs; ++i) add_outer_product(i, 1);
    if (!n_) return;
    evaluator_.run_backward(residual);  // which leaves the weight of each string of M among the adjoints
    open_.evolve();
    clear(open_.costate(), words_of(open_.reg()));
    add_readout(open_.state, open_.costate(), 0);
    tangents_.find(evaluator_.adjoints);
    for (int b = 0; b < n_; ++b) add_readout(tangents_.vector(b), tangents_.vector(b, 1), kSignBit);
    add_overlaps(-0.5);
  }

  // Calls use(p) with row p of the matrix in the parameters in `row`: all of it, or from the diagonal on.
  void for_each_row(bool whole, Word* row, auto use) {
    const List<SlotTerm>& terms = table_.trainable;
    const int n_terms = terms.size();
    for (int t = 0; t < n_terms; ++t)
      slopes_[t] = terms[t].coefficient * evaluator_.features[terms[t].feature];
    for (int p = 0; p < table_.n_params; ++p) {
      const int first = whole ? 0 : p;
      clear(row + first, table_.n_params - first);
      for (int t = table_.first_trainable[p]; t < table_.first_trainable[p + 1]; ++t) {
        if (index_of_[terms[t].slot] < 0) continue;
        const Word *entries = matrix_ + index_of_[terms[t].slot] * n_, slope = slopes_[t];
        for (int u = table_.first_trainable[first]; u < n_terms; ++u) {
          if (const int b = index_of_[terms[u].slot]; b >= 0)
            row[terms[u].param] += slope * slopes_[u] * entries[b];
        }
      }
      use(p);
    }
  }

 private:
  static constexpr int kBlock = kLanes == 8 ? 4 : 3;     // a block of overlaps stays in registers
  static constexpr int64_t kSlab = 4096 / sizeof(Word);  // and this much of every vector in cache

  void add_outer_product(int output, double weight) {
    evaluator_.differentiate_output(output);
    const List<int>& moving = open_.reading.moving;
    for (int a = 0; a < n_; ++a) {
      const Word left = weight * evaluator_.adjoints[moving[a]];
      for (int b = a; b < n_; ++b) matrix_[a * n_ + b] += left * evaluator_.adjoints[moving[b]];
    }
  }

  void add_readout(Word* in, Word* out, uint64_t sign) const {
    for (const Measurement& measurement : open_.reg().measurements) {
      for (const Stage& stage : measurement.paulis)
        open_.loops.apply(stage, Loops::every_op(stage), evaluator_.adjoints, in, out, true, sign);
    }
  }

  // Adds weight·⟨a's first vector|b's last⟩ for a ≤ b, and mirrors the result.
  void add_overlaps(double weight) {
    for (int64_t begin = 0, size = words_of(open_.reg()); begin < size; begin += kSlab) {
      if (size > kSlab) open_.loops.checkpoint();
      open_.loops.threads.for_each((n_ + kBlock - 1) / kBlock, [&](int64_t block) {
        for (int64_t b = block * kBlock; b < n_; b += kBlock)
          add_block(block * kBlock, b, begin, std::min(begin + kSlab, size), weight);
      });
    }
    for (int a = 0; a < n_; ++a) {
      for (int b = a; b < n_; ++b) {
        const Word entry = matrix_[a * n_ + b];
        matrix_[a * n_ + b] = matrix_[b * n_ + a] = open_.plan.wide ? Word{sum_of_lanes(entry)} : entry;
      }
    }
  }

  void add_block(int64_t a, int64_t b, int64_t begin, int64_t end, double weight) const {
    const Word *left[kBlock], *right[kBlock];
    Word sums[kBlock][kBlock] = {};
    CQNN_UNROLL for (int k = 0; k < kBlock; ++k) {
      left[k] = tangents_.vector(std::min(a + k, n_ - 1));
      right[k] = tangents_.vector(std::min(b + k, n_ - 1), hessian_);
    }
    for (int64_t i = begin; i < end; ++i) {
      CQNN_UNROLL for (int j = 0; j < kBlock; ++j) {
        CQNN_UNROLL for (int k = 0; k < kBlock; ++k) sums[j][k] += left[j][i] * right[k][i];
      }
    }
    CQNN_UNROLL for (int j = 0; j < kBlock; ++j) {
      CQNN_UNROLL for (int k = 0; k < kBlock; ++k) {
        if (a + j < n_ && b + k < n_) matrix_[(a + j) * n_ + b + k] += weight * sums[j][k];
      }
    }
  }

  Evaluator& evaluator_;
  const OpenRegister open_;
  const SlotTerms& table_;
  const int64_t n_;
  const bool hessian_;
  const Tangents tangents_;
  Word *const matrix_, *const slopes_;
  std::vector<int> index_of_;  // of each slot among the moving angles, or −1
};

}  // namespace
}  // namespace cqnn
