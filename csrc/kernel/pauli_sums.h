// Sums of symmetric ops on a real vector, eight words at a time.
#pragma once

#include "word.h"

namespace cqnn {
namespace {

// Words base … base + 7 of op·vector.
CQNN_INLINE void load_applied(Op op, const Word* vector, uint32_t base, Word (&words)[8]) {
  const uint64_t* signs = kSigns[__builtin_parity(op.phase & base) << 3 | (op.phase & 7)].data();
  const size_t first = (base ^ op.flip) * sizeof(Word);
  CQNN_UNROLL for (int e = 0; e < 8; ++e) {
    words[e] = flipped(*(const Word*)((const char*)vector + (first ^ e * sizeof(Word))), signs[e]);
  }
}

// overlaps[k] = ⟨left|op k|right⟩.
void measure_paulis(const Stage& stage, const Word* left, const Word* right, Word* overlaps) {
  const size_t n_ops = stage.ops.size();
  const Op* ops = stage.ops.data();
  // With equal sides, the block that an op pairs with another gives the same sum, so one of them will do.
  const uint32_t mirror = left == right ? ~7u : 0;
  clear(overlaps, n_ops);
  for (uint32_t base = 0, size = 1u << stage.tile_bits; base < size; base += 8) {
    Word own[8], other[8];
    CQNN_UNROLL for (int e = 0; e < 8; ++e) own[e] = left[base + e];
    for (size_t k = 0; k < n_ops; ++k) {
      if ((base ^ (ops[k].flip & mirror)) < base) continue;
      load_applied(ops[k], right, base, other);
      Word even = overlaps[k], odd{};
      CQNN_UNROLL for (int e = 0; e < 8; e += 2) even += own[e] * other[e], odd += own[e + 1] * other[e + 1];
      overlaps[k] = even + odd;
    }
  }
  for (size_t k = 0; k < n_ops; ++k) overlaps[k] *= ops[k].flip & mirror ? 2.0 : 1.0;
}

// out = Σ weights[k]·op k·in, plus the earlier `out` if `add`.
void apply_paulis(const Stage& stage, const Word* weights, const Word* in, Word* out, bool add) {
  const size_t n_ops = stage.ops.size();
  const Op* ops = stage.ops.data();
  for (uint32_t base = 0, size = 1u << stage.tile_bits; base < size; base += 8) {
    Word sums[8], other[8];
    CQNN_UNROLL for (int e = 0; e < 8; ++e) sums[e] = add ? out[base + e] : Word{};
    for (size_t k = 0; k < n_ops; ++k) {
      load_applied(ops[k], in, base, other);
      CQNN_UNROLL for (int e = 0; e < 8; ++e) sums[e] += weights[k] * other[e];
    }
    CQNN_UNROLL for (int e = 0; e < 8; ++e) out[base + e] = sums[e];
  }
}

}  // namespace
}  // namespace cqnn
