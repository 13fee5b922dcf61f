// Sums of ops on a real vector, eight words at a time. They act transposed, which negates a generator.
#pragma once

#include "word.h"

namespace cqnn {
namespace {

// Calls use(e, word) with words base … base + 7 of op·vector, less the sign that all eight share. Each
// pattern of the other signs has its own code, so that they cost nothing.
template <unsigned kPattern = 0, unsigned kBit = 4, class Use>
CQNN_INLINE void for_applied(Op op, const Word* vector, uint32_t base, Use use) {
  if constexpr (kBit) {
    if (op.phase & kBit) return for_applied<kPattern | kBit, kBit / 2>(op, vector, base, use);
    for_applied<kPattern, kBit / 2>(op, vector, base, use);
  } else {
    uint64_t byte = (base ^ op.flip) * sizeof(Word);
    CQNN_UNROLL for (unsigned step = 0; step < 8; ++step) {
      if (step) byte = unknown(byte ^ (step & -step) * sizeof(Word));
      const unsigned e = step ^ step / 2;
      const Word word = *(const Word*)((const char*)vector + byte);
      use(e, __builtin_parity(kPattern & e) ? -word : word);
    }
  }
}

CQNN_INLINE uint64_t shared_sign(Op op, uint32_t base) {
  return parity_sign(1, __builtin_parity(op.phase & base));
}

// Calls body on parts of a run, each short enough that the processor learns the branches on its ops.
CQNN_INLINE void for_each_part(Run run, auto body) {
  constexpr int kOps = 256;
  for (int begin = run.begin; begin < run.end; begin += kOps)
    body(Run{begin, std::min(begin + kOps, run.end)});
}

// overlaps[k] = ⟨left|op k|right⟩ for k in the run.
void measure_paulis(const Stage& stage, Run run, const Word* left, const Word* right, Word* overlaps) {
  const Op* ops = stage.ops.data();
  // With equal sides, the block that an op pairs with another gives the same sum, so one of them will do.
  const uint32_t mirror = left == right ? ~7u : 0;
  clear(overlaps + run.begin, run.end - run.begin);
  for (uint32_t base = 0, size = 1u << stage.tile_bits; base < size; base += 8) {
    Word own[8];
    CQNN_UNROLL for (int e = 0; e < 8; ++e) own[e] = left[base + e];
    for (int64_t k = run.begin; k < run.end; ++k) {
      if ((base ^ (ops[k].flip & mirror)) < base) continue;
      Word halves[2] = {};
      for_applied(ops[k], right, base, [&](int e, Word word) { halves[e % 2] += own[e] * word; });
      overlaps[k] += flipped(halves[0] + halves[1], shared_sign(ops[k], base));
    }
  }
  for (int64_t k = run.begin; k < run.end; ++k) overlaps[k] *= ops[k].flip & mirror ? 2.0 : 1.0;
}

// out = Σ weights[k]·op k·in for k in the run, with this sign bit, plus the earlier `out` if `add`.
void apply_paulis(const Stage& stage, Run run, const Word* weights, uint64_t sign, const Word* in, Word* out,
                  bool add) {
  const Op* ops = stage.ops.data();
  for (uint32_t base = 0, size = 1u << stage.tile_bits; base < size; base += 8) {
    Word sums[8];
    CQNN_UNROLL for (int e = 0; e < 8; ++e) sums[e] = add ? out[base + e] : Word{};
    for (int64_t k = run.begin; k < run.end; ++k) {
      const Word weight = flipped(weights[k], sign ^ shared_sign(ops[k], base));
      for_applied(ops[k], in, base, [&](int e, Word word) { sums[e] += weight * word; });
    }
    CQNN_UNROLL for (int e = 0; e < 8; ++e) out[base + e] = sums[e];
  }
}

// Both at once, on one reading of `in`: overlaps[k] = ⟨out|op k|in⟩, and then out = Σ weights[k]·op k·in.
void measure_and_apply_paulis(const Stage& stage, const Word* weights, const Word* in, Word* out,
                              Word* overlaps) {
  const int64_t n_ops = stage.ops.size();
  const Op* ops = stage.ops.data();
  clear(overlaps, n_ops);
  for (uint32_t base = 0, size = 1u << stage.tile_bits; base < size; base += 8) {
    Word own[8], sums[8] = {};
    CQNN_UNROLL for (int e = 0; e < 8; ++e) own[e] = out[base + e];
    for (int64_t k = 0; k < n_ops; ++k) {
      const Word weight = flipped(weights[k], shared_sign(ops[k], base));
      Word halves[2] = {};
      for_applied(ops[k], in, base, [&](int e, Word word) {
        halves[e % 2] += own[e] * word;
        sums[e] += weight * word;
      });
      overlaps[k] += flipped(halves[0] + halves[1], shared_sign(ops[k], base));
    }
    CQNN_UNROLL for (int e = 0; e < 8; ++e) out[base + e] = sums[e];
  }
}

}  // namespace
}  // namespace cqnn
