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

  // Runs every rotation on (1, 0, …), and returns the norm.
  Word evolve(const Register& reg, const Word* tangents, Word* state) const {
    Word norm = broadcast(1);
    state[0] = reg.wide ? Word{1} : norm;
    int64_t filled = 1;
    const auto fill = [&](int64_t size) {
      if (size > filled) clear_together(threads, state + filled, size - filled);
      filled = size;
    };
    for (const Stage& stage : reg.rotations) {
      if (reg.wide) fill((int64_t(1) << stage.bits) / kLanes);
      norm = visit(stage, {state, true, true}, {}, tangents, nullptr,
                   [&](Word* a, Word*, const Word* own, Word*) {
                     return apply_rotations(stage, own, a, filled, norm);
                   });
      if (!reg.wide) filled = words_of(reg);
    }
    fill(words_of(reg));
    return norm;
  }

  // Undoes a stage of rotations, finds their derivatives, and returns the norm.
  Word unwind(const Stage& stage, const Word* tangents, Word* state, Word* costate, Word* results,
              Word norm) const {
    return visit(stage, {state, true, true}, {costate, true, true}, tangents, results,
                 [&](Word* a, Word* b, const Word* own, Word* found) {
                   return undo_rotations(stage, own, a, b, found, norm);
                 });
  }

  // Finds ⟨bra|op|ket⟩ for each op.
  void measure(const Stage& stage, Word* bra, Word* ket, Word* results) const {
    visit(stage, {bra, true}, {ket, true}, nullptr, results, [&](Word* a, Word* b, const Word*, Word* found) {
      for_each_part({0, int(stage.ops.size())}, [&](Run part) { measure_paulis(stage, part, a, b, found); });
      return Word{};
    });
  }

  // out = Σ weight·op·in over a run of the stage's ops, plus the earlier `out` if `add`.
  void apply(const Stage& stage, Run ops, const Word* weights, Word* in, Word* out, bool add) const {
    visit(stage, {in, true}, {out, add, true}, weights, nullptr,
          [&](Word* a, Word* b, const Word* own, Word*) {
            for_each_part(
                ops, [&](Run part) { apply_paulis(stage, part, own, a, b, add || part.begin > ops.begin); });
            return Word{};
          });
  }

  template <class Body>
  Word visit(const Stage& stage, Access a, Access b, const Word* inputs, Word* results, Body body) const {
    if (inputs) inputs += stage.first;
    if (results) results += stage.first;
    if (stage.inner.empty()) return body(a.words, b.words, inputs, results);
    return for_each_tile(threads, stage, a, b, inputs, results, body);
  }
};

}  // namespace
}  // namespace cqnn
