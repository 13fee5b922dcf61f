// The CPU's loops over a state: straight over a narrow one, and tile by tile over a wide one.
#pragma once

#include "passes.h"
#include "pauli_sums.h"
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
        for (const Stage& part : shear->generators)
          apply(part, every_op(part), values, from, to, true, kSignBit);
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
      for (; shear != reg.shears.rend() && shear->after == n_stages; ++shear) {
        const int64_t from = shear->from * copies.stride, to = shear->to * copies.stride;
        const Word scale = -2 / norm;
        for (const Stage& part : shear->generators) {
          measure(part, costate + to, state + from, results);
          for (size_t k = 0; k < part.ops.size(); ++k) results[part.first + k] *= scale;
          apply(part, every_op(part), values, state + from, state + to, true);
          apply(part, every_op(part), values, costate + to, costate + from, true);
        }
      }
      norm = undo_stage(reg.rotations[n_stages - 1], copies, values, state, costate, results, norm);
    }
  }

  // These two take one stage of rotations, and return the norm after it.
  Word run_stage(const Stage& stage, Copies copies, const Word* values, Word* state, int64_t filled,
                 Word norm) const {
    return visit(stage, copies, {state, true, true}, {}, values, nullptr,
                 [&](Word* a, Word*, const Word* own, Word*, Copies turned) {
                   return apply_rotations(stage, own, turned, a, filled, norm);
                 });
  }

  Word undo_stage(const Stage& stage, Copies copies, const Word* values, Word* state, Word* costate,
                  Word* results, Word norm) const {
    return visit(stage, copies, {state, true, true}, {costate, true, true}, values, results,
                 [&](Word* a, Word* b, const Word* own, Word* found, Copies turned) {
                   return undo_rotations(stage, own, turned, a, b, found, norm);
                 });
  }

  // Finds ⟨bra|op|ket⟩ for each op.
  void measure(const Stage& stage, Word* bra, Word* ket, Word* results) const {
    visit(stage, {}, {bra, true}, {ket, true}, nullptr, results,
          [&](Word* a, Word* b, const Word*, Word* found, Copies) {
            for_each_part(every_op(stage), [&](Run part) { measure_paulis(stage, part, a, b, found); });
            return Word{};
          });
  }

  // out = Σ weight·op·in over a run of the stage's ops, with this sign bit, plus the earlier `out` if `add`.
  void apply(const Stage& stage, Run ops, const Word* weights, Word* in, Word* out, bool add,
             uint64_t sign = 0) const {
    visit(stage, {}, {in, true}, {out, add, true}, weights, nullptr,
          [&](Word* a, Word* b, const Word* own, Word*, Copies) {
            for_each_part(ops, [&](Run part) {
              apply_paulis(stage, part, own, sign, a, b, add || part.begin > ops.begin);
            });
            return Word{};
          });
  }

  static Run every_op(const Stage& stage) { return {0, int(stage.ops.size())}; }

  template <class Body>
  Word visit(const Stage& stage, Copies copies, Access a, Access b, const Word* inputs, Word* results,
             Body body) const {
    if (inputs) inputs += stage.first;
    if (results) results += stage.first;
    if (stage.inner.empty()) return body(a.words, b.words, inputs, results, copies);
    return for_each_tile(threads, stage, copies, a, b, inputs, results, body);
  }
};

}  // namespace
}  // namespace cqnn
