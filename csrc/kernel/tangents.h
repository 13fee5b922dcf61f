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

// A view of the tangent states. With two `kinds`, each angle has a second, which comes from the costate.
class Tangents {
 public:
  static int64_t words(const Plan& plan, const Reading& reading, int kinds) {
    return reading.moving.empty() ? 0 : kinds * reading.moving.size() * state_stride(plan.registers[0]);
  }

  Tangents(OpenRegister open, Word* memory, int kinds)
      : open_(open),
        memory_(memory),
        kinds_(kinds),
        size_(words_of(open.reg())),
        stride_(state_stride(open.reg())) {}

  Word* vector(int angle, int kind = 0) const { return memory_ + (angle * kinds_ + kind) * stride_; }

  // Unwinds the register from its end. Each vector has the length that its source has when the state's is 1.
  void find(Word* adjoints) const {
    const List<int>& moving = open_.reading.moving;
    const Stages& stages = open_.reg().rotations;
    // Small vectors that begin at one stage go on together, which shares the cost of starting each pass.
    const int most = open_.plan.wide ? 1 : std::max<int>(1, kWordsTogether / (kinds_ * size_));
    std::vector<Batch> batches;
    Word& norm = open_.status.norm;
    for (int stage = stages.size(), angle = moving.size(); angle;) {
      norm = open_.loops.undo_stage(stages[--stage], {}, open_.values, open_.state, open_.costate(), adjoints,
                                    norm);
      for (int count = 0; angle && moving[angle - 1] >= stages[stage].first; ++count) {
        begin(--angle, stages[stage]);
        if (count % most) batches.pop_back();
        batches.push_back({stage + 1, angle, count % most + 1});
      }
    }
    open_.status.spent = true;
    open_.loops.threads.for_each(batches.size(),
                                 [&](int64_t index) { finish(batches[batches.size() - 1 - index]); });
  }

 private:
  static constexpr double kSmallestTangent = 1e-19;  // as for any angle, so that its inverse cannot overflow
  static constexpr int64_t kWordsTogether = (1 << 14) / sizeof(Word);

  struct Batch {
    int next_stage, first_angle, n_angles;
  };

  // Until they are finished, an angle's vectors keep their norm in the spare word after the first.
  Word& norm_of(int angle) const { return vector(angle)[size_]; }

  // Takes an angle's vectors through its own stage, as A·(1 + t·A) = −t·(1 − A/t).
  // Where the state was still zero, the costate has no part in any overlap that is needed.
  void begin(int angle, const Stage& stage) const {
    Word& place = open_.values[open_.reading.moving[angle]];
    const Word own = open_.for_entries(place);
    const Word tangent = magnitude(own) > kSmallestTangent ? own : broadcast(kSmallestTangent);
    const Word scale = -tangent * inverse_root(open_.status.norm);
    const int64_t filled = (int64_t(1) << stage.bits) / (open_.plan.wide ? kLanes : 1);
    for (int kind = 0; kind < kinds_; ++kind) {
      Word *to = vector(angle, kind), *from = kind ? open_.costate() : open_.state;
      for (int64_t i = 0; i < size_; ++i) to[i] = i < filled ? scale * from[i] : Word{};
    }
    place = -1 / tangent;
    norm_of(angle) = open_.loops.run_stage(stage, {kinds_, stride_}, open_.values, vector(angle), size_,
                                           tangent * tangent);
    place = own;
  }

  void finish(Batch batch) const {
    const Loops alone{{open_.loops.threads.team, false}};
    const Stages& stages = open_.reg().rotations;
    const Copies copies{kinds_ * batch.n_angles, stride_};
    Word *first = vector(batch.first_angle), norm = norm_of(batch.first_angle);
    if (size_ > kWordsTogether) alone.checkpoint();
    for (size_t stage = batch.next_stage; stage < stages.size(); ++stage)
      norm = alone.run_stage(stages[stage], copies, open_.values, first, size_, norm);
    const Word scale = inverse_root(norm);
    for (int copy = 0; copy < copies.count; ++copy) {
      for (int64_t i = 0; i < size_; ++i) first[copy * stride_ + i] *= scale;
    }
  }

  const OpenRegister open_;
  Word* const memory_;
  const int kinds_;
  const int64_t size_, stride_;
};

}  // namespace
}  // namespace cqnn
