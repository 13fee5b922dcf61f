// A stage's rotations over a state, or over one tile of a wide state.
#pragma once

#include "word.h"
// After word.h, which supplies Word's helpers.
#include "../core/rotations.h"

namespace cqnn {
namespace {

// Calls body with the pass's shape as a constant, which is among the first kCount.
template <int kCount = std::size(kShapes)>
CQNN_INLINE void with_shape(const Pass& pass, auto body) {
  with_constant<kCount>(
      pass.shape + 1, [&]<int kNumber>() CQNN_INLINED { body.template operator()<kShapes[kNumber - 1]>(); });
}

// The vectors that rotations turn alike: a state's Taylor coefficients.
struct Copies {
  int count = 1;
  int64_t stride = 0;
};

// Calls body(cursor) for each of a pass's groups.
CQNN_INLINE void for_each_group(const Pass& pass, auto body) {
  const uint64_t* steps = pass.steps.data();
  uint64_t cursor = pass.start;
  for (uint32_t group = 1, groups = 1u << pass.steps.size();; ++group) {
    body(cursor);
    if (group == groups) break;
    cursor ^= steps[__builtin_ctz(group)];
  }
}

CQNN_NOINLINE Word rescale(Word norm, int bits, Copies copies, Word* state, Word* costate) {
  const Word factor = normaliser(norm);
  for (Word* words : {state, costate}) {
    for (int copy = 0; words && copy < copies.count; ++copy) {
      for (int64_t i = 0; i < int64_t(1) << bits; ++i) words[copy * copies.stride + i] *= factor;
    }
  }
  return norm * factor * factor;
}

template <bool kBackward>
CQNN_INLINE void run_pass(const Pass& pass, const Word* tangents, Copies copies, Word* state, Word* costate,
                          Word* derivatives, Word& norm) {
  if (any_above(norm, kLargestNorm)) [[unlikely]] {
    norm = rescale(norm, pass.bits, copies, state, costate);
  }
  with_shape(pass, [&]<uint32_t kShape>() CQNN_INLINED {
    Rotations<kShape, kBackward> rotations(pass, tangents);
    do {
      for_each_group(pass, [&](uint64_t cursor) CQNN_INLINED { rotations.run(cursor, state, costate); });
      state += copies.stride;
      if constexpr (kBackward) costate += copies.stride;
    } while (--copies.count);
    rotations.finish(norm, derivatives);
  });
}

// Extends a vector of `filled` words with zeros, which is what the others stand for.
CQNN_INLINE void fill(Word* vector, int64_t& filled, int bits) {
  if (const int64_t size = int64_t(1) << bits; size > filled) {
    clear(vector + filled, size - filled);
    filled = size;
  }
}

// Runs a stage on a state of which `filled` words are set. Returns the new norm.
Word apply_rotations(const Stage& stage, const Word* tangents, Copies copies, Word* state, int64_t filled,
                     Word norm) {
  for (const Pass& pass : stage.passes) {
    fill(state, filled, pass.bits);
    run_pass<false>(pass, tangents, copies, state, nullptr, nullptr, norm);
    tangents += pass.flips.size();
  }
  fill(state, filled, stage.tile_bits);
  return norm;
}

// Where the state was still zero, the costate has no effect on earlier derivatives, so both shrink together.
Word undo_rotations(const Stage& stage, const Word* tangents, Copies copies, Word* state, Word* costate,
                    Word* derivatives, Word norm) {
  size_t first = stage.ops.size();
  for (auto pass = stage.passes.rbegin(); pass != stage.passes.rend(); ++pass) {
    first -= pass->flips.size();
    run_pass<true>(*pass, tangents + first, copies, state, costate, derivatives + first, norm);
  }
  return norm;
}

}  // namespace
}  // namespace cqnn
