// Tangent states: twice the final state's derivative in each of a reading's `moving` angles.
//
// A rotation's generator is that rotation by a further π, whose tangent is −1/t. So a tangent state is the
// state at one stage, taken on to the end by the ordinary passes with one tangent changed.
#pragma once

#include "loops.h"

namespace cqnn {
namespace {

// A plan's only register, with the evaluator's values, for the jobs that need its state itself.
struct OpenRegister {
  const Plan& plan;
  const Reading& reading;
  const Loops& loops;
  Word *values, *state;
  Status& status;

  const Register& reg() const { return plan.registers[0]; }
  Word* costate() const { return state + state_stride(reg()); }

  void evolve() const { status = {loops.evolve(reg(), values, state), false}; }

  // A wide state's sample has its own numbers in lane 0, and its entries in every lane.
  CQNN_INLINE Word for_entries(Word word) const { return plan.wide ? broadcast(word[0]) : word; }
};

inline Word inverse_root(Word word) {
  return 1 / from_lanes([&](int l) { return __builtin_sqrt(word[l]); });
}

// A view of one vector for each moving angle.
class Tangents {
 public:
  static int64_t words(const Plan& plan, const Reading& reading) {
    return reading.moving.empty() ? 0 : reading.moving.size() * state_stride(plan.registers[0]);
  }

  Tangents(OpenRegister open, Word* memory)
      : open_(open), memory_(memory), stride_(state_stride(open.reg())) {}

  Word* operator[](int index) const { return memory_ + index * stride_; }

  // Unwinds the register from its end. The state gives these tangents, and the costate the `others`, if any.
  // Each has the length that its source has when the state's is 1.
  void find(const Tangents* others, Word* adjoints) const {
    const List<int>& moving = open_.reading.moving;
    const Stages& stages = open_.reg().rotations;
    Word& norm = open_.status.norm;
    open_.status.spent = true;
    for (int stage = stages.size(), index = moving.size(); index;) {
      norm = open_.loops.undo_stage(stages[--stage], {}, open_.values, open_.state, open_.costate(), adjoints,
                                    norm);
      for (; index && moving[index - 1] >= stages[stage].first; --index) {
        begin(index - 1, stage, open_.state);
        if (others) others->begin(index - 1, stage, open_.costate());
      }
    }
    const Loops alone{{open_.loops.threads.team, false}};
    open_.loops.threads.for_each(moving.size(), [&](int index) {
      finish(index, alone);
      if (others) others->finish(index, alone);
    });
  }

 private:
  static constexpr double kSmallestTangent = 1e-19;  // as for any angle, so that its inverse cannot overflow
  static constexpr int64_t kCheckpointWords = 1 << 10;

  // Until it is finished, a vector keeps its norm in the spare word after its entries.
  Word& norm_of(int index) const { return (*this)[index][words_of(open_.reg())]; }

  // Where the state was still zero, a costate has no part in any overlap that is needed.
  void begin(int index, int at, const Word* source) const {
    const Register& reg = open_.reg();
    const Stage& stage = reg.rotations[at];
    Word *vector = (*this)[index], &tangent = open_.values[open_.reading.moving[index]];
    const Word own = open_.for_entries(tangent),
               size = magnitude(own) > kSmallestTangent ? magnitude(own) : broadcast(kSmallestTangent);
    const Bits sign = ~bits_of(own) & kSignBit;  // A·(1 + t·A) = −t·(1 − A/t)
    const int64_t filled = (int64_t(1) << stage.bits) / (reg.wide ? kLanes : 1);
    for (int64_t i = 0; i < filled; ++i) vector[i] = flipped(source[i], sign);
    clear(vector + filled, words_of(reg) - filled);
    tangent = flipped(1 / size, sign);
    norm_of(index) = open_.loops.run_stage(stage, {}, open_.values, vector, words_of(reg), open_.status.norm);
    tangent = own;
  }

  void finish(int index, const Loops& loops) const {
    Word *vector = (*this)[index], norm = norm_of(index);
    const int64_t size = words_of(open_.reg());
    if (size >= kCheckpointWords) loops.checkpoint();
    for (const Stage& stage : open_.reg().rotations) {
      if (stage.first > open_.reading.moving[index])
        norm = loops.run_stage(stage, {}, open_.values, vector, size, norm);
    }
    const Word scale = inverse_root(norm);
    for (int64_t i = 0; i < size; ++i) vector[i] *= scale;
  }

  const OpenRegister open_;
  Word* const memory_;
  const int64_t stride_;
};

}  // namespace
}  // namespace cqnn
