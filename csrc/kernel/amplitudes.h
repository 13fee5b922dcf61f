// A state's amplitudes, or the probabilities of some of its qubits, as a plan's outputs.
#pragma once

#include "tangents.h"

namespace cqnn {
namespace {

// An evaluator whose outputs are read from its register, after its forward pass.
class Amplitudes : public Evaluator {
 public:
  Amplitudes(const Evaluator& evaluator, OpenRegister open, Word* memory)
      : Evaluator(evaluator),
        open_(open),
        reading_(open.reading),
        tangents_(open, memory, 1),
        wide_(open.plan.wide),
        low_bits_(std::countr_zero(open.reading.low.size())) {
    scale_ = reading_.n_squares ? 1 / open_.status.norm
                                : flipped(inverse_root(open_.status.norm), sign_of_cosines());
  }

  CQNN_INLINE Word output(int index) const {
    if (!reading_.n_squares) return flipped(entry(open_.state, place(index)) * scale_, sign(index));
    Word sum{};
    for_each_square(index, [&](uint32_t at) { sum += entry(open_.state, at) * entry(open_.state, at); });
    return sum * scale_;
  }

  // The costate is half the gradient in the state, at the state's own length.
  void run_backward(auto cotangent) {
    const Register& reg = open_.reg();
    if (open_.status.spent) open_.evolve();
    open_.status.spent = true;
    Word *state = open_.state, *costate = open_.costate();
    const Word half_length = 0.5 / scale_;
    clear_together(open_.loops.threads, costate, words_of(reg));
    for (int index = 0; index < open_.plan.n_outputs; ++index) {
      const Word weight = cotangent(index);
      if (!reading_.n_squares) set(costate, place(index), flipped(weight * half_length, sign(index)));
      for_each_square(index, [&](uint32_t at) { set(costate, at, weight * entry(state, at)); });
    }
    clear(adjoints, open_.plan.table.n_slots);
    open_.loops.unwind(reg, open_.values, state, costate, adjoints, open_.status.norm);
    differentiate_arguments();
  }

  // For each output in turn. Many probabilities share tangent states, in place of a backward pass for each.
  void differentiate_output(int index) {
    const List<int>& moving = reading_.moving;
    if (moving.empty()) return run_backward([&](int other) { return broadcast(other == index); });
    if (index == 0) {
      clear(open_.costate(), words_of(open_.reg()));
      tangents_.find(adjoints);
      open_.evolve();
      inverse_length_ = inverse_root(open_.status.norm);
    }
    clear(adjoints, open_.plan.table.n_slots);
    for_each_square(index, [&](uint32_t at) {
      const Word part = entry(open_.state, at) * inverse_length_;
      for (size_t a = 0; a < moving.size(); ++a) adjoints[moving[a]] += part * entry(tangents_.vector(a), at);
    });
    differentiate_arguments();
  }

 private:
  static constexpr uint32_t kCheckpointParts = 1 << 16, kPartsAhead = 64;

  // A shifted angle is 2·(n·π + atan(tangent)), and the cosine of its half has the sign (−1)^n. The angles
  // themselves follow the tangents.
  Bits sign_of_cosines() const {
    Bits turns{};
    for (int k = 0, count = open_.plan.n_tangents; k < count; ++k) {
      const Word quarter =
          flipped(broadcast(0.25), bits_of(open_.values[k]) & kSignBit) + open_.plan.shifts[k] / 2;
      turns ^= bits_of(open_.values[count + k] * (0.5 * std::numbers::inv_pi) - quarter + 0x1.8p52);
    }
    return turns << 63;
  }

  const Reading::SignedOp& low(uint32_t part) const { return reading_.low[part & ((1 << low_bits_) - 1)]; }
  const Reading::SignedOp& high(uint32_t part) const { return reading_.high[part >> low_bits_]; }

  CQNN_INLINE uint32_t place(uint32_t part) const {
    if ((part + 1) % kCheckpointParts == 0) [[unlikely]]
      open_.loops.checkpoint();
    // A wide state's parts are scattered, so the processor cannot foresee them.
    if (const uint32_t ahead = part + kPartsAhead; wide_ && ahead >> low_bits_ < reading_.high.size())
      __builtin_prefetch(open_.state + (high(ahead).flip ^ low(ahead).flip) / kLanes);
    return high(part).flip ^ low(part).flip;
  }

  CQNN_INLINE uint64_t sign(uint32_t part) const {
    const auto &first = high(part), &second = low(part);
    const uint32_t odd = (first.flip & first.phase) ^ ((first.flip ^ second.flip) & second.phase);
    return uint64_t(__builtin_parity(odd) ^ first.negated ^ second.negated) << 63;
  }

  CQNN_INLINE void for_each_square(uint32_t output, auto body) const {
    for (uint32_t k = 0, count = reading_.n_squares; k < count; ++k) body(place(output * count + k));
  }

  // Only lane 0 of what a wide state gives is read.
  CQNN_INLINE Word entry(const Word* vector, uint32_t at) const {
    return wide_ ? broadcast(reinterpret_cast<const double*>(vector)[at]) : vector[at];
  }

  CQNN_INLINE void set(Word* vector, uint32_t at, Word value) const {
    if (wide_) {
      reinterpret_cast<double*>(vector)[at] = value[0];
    } else {
      vector[at] = value;
    }
  }

  const OpenRegister open_;
  const Reading& reading_;
  const Tangents tangents_;
  const bool wide_;
  const int low_bits_;
  Word scale_{}, inverse_length_{};
};

}  // namespace
}  // namespace cqnn
