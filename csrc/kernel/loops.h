// The CPU's loops over a state: straight over a narrow one, and tile by tile over a wide one.
#pragma once

#include "passes.h"
#include "pauli_sums.h"
#include "shears.h"
#include "term_blocks.h"
#include "tiles.h"

namespace cqnn {
namespace {

constexpr int64_t words_of(const Register& reg) { return (int64_t(1) << reg.bits) / (reg.wide ? kLanes : 1); }
constexpr int64_t state_stride(const Register& reg) { return words_of(reg) + kStagger; }

using Slopes = const double*;

// Arrays of tangents, weights and results are indexed by value number.
struct Loops {
  SampleThreads threads;

  void checkpoint() const { threads.team.checkpoint(); }

  // Runs every rotation and shear on (1, 0, …), and returns the norm.
  Word evolve(const Register& reg, const Word* values, Word* state) const {
    const Copies copies{reg.n_coefficients, state_stride(reg)};
    Word norm = broadcast(1);
    state[0] = reg.wide ? Word{1} : norm;
    int64_t filled = 1;
    const auto fill = [&](int64_t size) {
      if (size <= filled) return;
      clear_together(threads, state + filled, size - filled);
      filled = size;
    };
    if (copies.count > 1) fill(copies.count * copies.stride);
    auto shear = reg.shears.begin();
    int n_stages = 0;
    for (const Stage& stage : reg.rotations) {
      if (reg.wide) fill((int64_t(1) << stage.bits) / kLanes);
      norm = run_stage(stage, copies, values, state, filled, norm);
      if (!reg.wide) filled = std::max(filled, words_of(reg));
      for (++n_stages; shear != reg.shears.end() && shear->after == n_stages; ++shear) {
        Word *from = state + shear->from * copies.stride, *to = state + shear->to * copies.stride;
        for (const Stage& part : shear->generators) {
          visit(part, {}, {{from, true, false}, {to, true, true}}, values, nullptr,
                [&](auto at, const Word* own, Word*, Copies) {
                  run_shear<false>(part, own, {at[0], at[1], nullptr, nullptr}, nullptr, Word{});
                  return Word{};
                });
        }
      }
    }
    fill(words_of(reg));
    return norm;
  }

  // Undoes every rotation and shear, and finds their derivatives.
  void unwind(const Register& reg, const Word* values, Word* state, Word* costate, Word* results,
              Word norm) const {
    const Copies copies{reg.n_coefficients, state_stride(reg)};
    auto shear = reg.shears.rbegin();
    for (int n_stages = reg.rotations.size(); n_stages; --n_stages) {
      const Word scale = 2 / norm;
      for (; shear != reg.shears.rend() && shear->after == n_stages; ++shear) {
        const int64_t from = shear->from * copies.stride, to = shear->to * copies.stride;
        const Access accesses[] = {{state + from, true, false},
                                   {state + to, true, true},
                                   {costate + from, true, true},
                                   {costate + to, true, false}};
        for (const Stage& part : shear->generators) {
          visit(part, {}, accesses, values, results, [&](auto at, const Word* own, Word* found, Copies) {
            run_shear<true>(part, own, {at[0], at[1], at[2], at[3]}, found, scale);
            return Word{};
          });
        }
      }
      norm = undo_stage(reg.rotations[n_stages - 1], copies, values, state, costate, results, norm);
    }
  }

  // These two take one stage of rotations, and return the norm after it.
  Word run_stage(const Stage& stage, Copies copies, const Word* values, Word* state, int64_t filled,
                 Word norm) const {
    return visit(stage, copies, {{state, true, true}}, values, nullptr,
                 [&](auto at, const Word* own, Word*, Copies turned) {
                   return apply_rotations(stage, own, turned, at[0], filled, norm);
                 });
  }

  Word undo_stage(const Stage& stage, Copies copies, const Word* values, Word* state, Word* costate,
                  Word* results, Word norm) const {
    return visit(stage, copies, {{state, true, true}, {costate, true, true}}, values, results,
                 [&](auto at, const Word* own, Word* found, Copies turned) {
                   return undo_rotations(stage, own, turned, at[0], at[1], found, norm);
                 });
  }

  // Finds ⟨bra|op|ket⟩ for each op.
  void measure(const Stage& stage, Word* bra, Word* ket, Word* results) const {
    visit(stage, {}, {{bra, true, false}, {ket, true, false}}, nullptr, results,
          [&](auto at, const Word*, Word* found, Copies) {
            for_each_part(every_op(stage),
                          [&](Run part) { measure_paulis(stage, part, at[0], at[1], found); });
            return Word{};
          });
  }

  // out = Σ weight·op·in over a run of the stage's ops, with this sign bit, plus the earlier `out` if `add`.
  void apply(const Stage& stage, Run ops, const Word* weights, Word* in, Word* out, bool add,
             uint64_t sign = 0) const {
    visit(stage, {}, {{in, true, false}, {out, add, true}}, weights, nullptr,
          [&](auto at, const Word* own, Word*, Copies) {
            for_each_part(ops, [&](Run part) {
              apply_paulis(stage, part, own, sign, at[0], at[1], add || part.begin > ops.begin);
            });
            return Word{};
          });
  }

  // `measure` with `out` for the bra, and then `apply` with all the ops.
  void measure_and_apply(const Stage& stage, const Word* weights, Word* in, Word* out, Word* results) const {
    visit(stage, {}, {{in, true, false}, {out, true, true}}, weights, results,
          [&](auto at, const Word* own, Word* found, Copies) {
            measure_and_apply_paulis(stage, own, at[0], at[1], found);
            return Word{};
          });
  }

  static Run every_op(const Stage& stage) { return {0, int(stage.ops.size())}; }

  template <size_t N, class Body>
  Word visit(const Stage& stage, Copies copies, const Access (&accesses)[N], const Word* inputs,
             Word* results, Body body) const {
    if (inputs) inputs += stage.first;
    if (results) results += stage.first;
    if (!stage.inner.empty()) return for_each_tile(threads, stage, copies, accesses, inputs, results, body);
    std::array<Word*, N> vectors;
    CQNN_UNROLL for (size_t v = 0; v < N; ++v) vectors[v] = accesses[v].words;
    return body(vectors, inputs, results, copies);
  }
};

}  // namespace
}  // namespace cqnn
