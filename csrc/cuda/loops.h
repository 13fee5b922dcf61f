// The GPU's loops over a state, whose words a team's threads share out. Every loop ends at a barrier.
//
// If kInRegisters, the plan has one register, with one stage of rotations and one of Paulis. The loops then
// have constant bounds and are unrolled, so that every index into the state is a constant.
#pragma once

namespace cqnn {
namespace {

// Slopes are worked out at each use, which leaves the shared memory to the samples.
struct Slopes {
  const double* params;

  CQNN_INLINE double operator[](int t) const { return slope(kPlan.table, kPlan.table.terms[t], params); }
};

CQNN_INLINE void sum_varying_slots(const SlotTerms& table, Slopes slopes, const Word* features,
                                   Word* values) {
  share(table.varying.size(), [&](int index) CQNN_INLINED {
    values[table.varying[index]] = slot_value(table, table.varying[index], slopes, features);
  });
}

constexpr int64_t state_stride(const Register& reg) { return int64_t(1) << reg.bits; }

constexpr Stage kRotations = kInRegisters ? kPlan.registers[0].rotations[0] : Stage{};
constexpr Stage kPaulis = kInRegisters ? kPlan.registers[0].measurements[0].paulis[0] : Stage{};

// Calls body on each item of a list, which is kConstant if the state is in registers.
template <auto kConstant, bool kReverse = false>
CQNN_INLINE void for_each(decltype(kConstant) list, auto body) {
  const int last = (kInRegisters ? kConstant : list).size() - 1;
  if constexpr (kInRegisters) {
    CQNN_UNROLL for (int i = 0; i <= last; ++i) body(decltype(list)(kConstant)[kReverse ? last - i : i]);
  } else {
    for (int i = 0; i <= last; ++i) body(list[kReverse ? last - i : i]);
  }
}

// Calls body(i) for this thread's share of the first 2^bits words, or of their groups of 2^kGroupBits.
template <int kGroupBits = 0>
CQNN_INLINE void for_each_index(int bits, auto body) {
  const uint32_t count = 1u << (bits - kGroupBits);
  if constexpr (kInRegisters) {
    CQNN_UNROLL for (uint32_t i = 0; i < 1u << (kPaulis.bits - kGroupBits); ++i) {
      if (i < count) body(i);
    }
  } else if constexpr (kGroupBits) {
    _Pragma("unroll 1") for (uint32_t i = team_rank(); i < count; i += kTeam) body(i);
  } else {
    for (uint32_t i = team_rank(); i < count; i += kTeam) body(i);
  }
}

// Entry i of op·vector.
CQNN_INLINE Word applied(Op op, const Word* vector, uint32_t i) {
  return flipped(vector[i ^ op.flip], Bits(__popc(op.phase & i)) << 63);
}

// Runs this thread's groups of a pass. The steps that lead to a group are those in its Gray code.
template <int N, bool kBackward>
CQNN_INLINE void run_groups(const Pass& pass, const Word* tangents, Word* state, Word* costate, Word* results,
                            Word& norm) {
  Rotations<kShapes[N - 1], kBackward> rotations(pass, tangents);
  uint64_t cursor = pass.start;
  const uint32_t gray = team_rank() ^ team_rank() >> 1;
  CQNN_UNROLL for (int bit = 0; bit < kTeamBits; ++bit) {
    if (gray >> bit & 1 && bit < pass.steps.size()) cursor ^= pass.steps[bit];
  }
  for_each_index<N>(pass.bits, [&](uint32_t group) CQNN_INLINED {
    if (const uint32_t round = group / kTeam) {
      cursor ^= pass.steps[kTeamBits + __popc(~round & (round - 1))];
      if constexpr (kTeamBits > 0) cursor ^= pass.steps[kTeamBits - 1];
    }
    rotations.run(cursor, state, costate);
  });
  Word derivatives[N];
  rotations.finish(norm, derivatives);
  if constexpr (kBackward) write_sums<kBlockTeam>(derivatives, results);
}

CQNN_INLINE void keep_order() {}

// The same loops as in csrc/kernel/loops.h. No register is wide or has Taylor coefficients, so each has one
// stage of rotations at most, and its passes have up to three independent flips.
struct Loops {
  Team team;

  CQNN_INLINE void checkpoint() const {}

  CQNN_INLINE Word evolve(const Register& reg, const Word* tangents, Word* state) const {
    for_each_index(reg.bits, [&](uint32_t i) CQNN_INLINED { state[i] = i == 0; });
    team.barrier();
    return reg.rotations.size() ? run_passes<false>(reg.rotations[0], tangents, state, nullptr, nullptr, 1)
                                : 1;
  }

  CQNN_INLINE void unwind(const Register& reg, const Word* tangents, Word* state, Word* costate,
                          Word* results, Word norm) const {
    for (const Stage& stage : reg.rotations) {
      run_passes<true>(stage, tangents, state, costate, results, norm);
      team.combine(results + stage.first, stage.ops.size());
    }
  }

  CQNN_INLINE void measure(const Stage& stage, const Word* bra, const Word* ket, Word* results) const {
    Word* result = results + stage.first;
    for_each<kPaulis.ops>(stage.ops, [&](Op op) CQNN_INLINED {
      Word sum[1] = {};
      for_each_index(stage.bits, [&](uint32_t i) CQNN_INLINED { sum[0] += bra[i] * applied(op, ket, i); });
      write_sums<kBlockTeam>(sum, result++);
    });
    team.combine(results + stage.first, stage.ops.size());
  }

  CQNN_INLINE void apply(const Stage& stage, Run run, const Word* weights, const Word* in, Word* out,
                         bool add) const {
    for_each_index(stage.bits, [&](uint32_t i) CQNN_INLINED {
      Word sum = add ? out[i] : 0;
      const auto add_term = [&](int k, Op op)
                                CQNN_INLINED { sum += weights[stage.first + k] * applied(op, in, i); };
      if constexpr (kInRegisters) {
        CQNN_UNROLL for (int k = 0; k < kPaulis.ops.size(); ++k) {
          if (run.begin <= k && k < run.end) add_term(k, List<Op>(kPaulis.ops)[k]);
        }
      } else {
        for (int k = run.begin; k < run.end; ++k) add_term(k, stage.ops[k]);
      }
      out[i] = sum;
    });
    team.barrier();
  }

  CQNN_INLINE void measure_and_apply(const Stage& stage, const Word* weights, const Word* in, Word* out,
                                     Word* results) const {
    measure(stage, out, in, results);
    apply(stage, {0, stage.ops.size()}, weights, in, out, false);
  }

  // Returns the new norm.
  template <bool kBackward>
  CQNN_INLINE Word run_passes(const Stage& stage, const Word* tangents, Word* state, Word* costate,
                              Word* results, Word norm) const {
    int first = stage.first + kBackward * stage.ops.size();
    for_each<kRotations.passes, kBackward>(stage.passes, [&](Pass pass) CQNN_INLINED {
      if (in_any_lane(norm > kLargestNorm)) [[unlikely]] {
        norm = rescale<kBackward>(norm, pass.bits, state, costate);
      }
      first -= kBackward * pass.flips.size();
      Word* const found = kBackward ? results + first : nullptr;
      if (pass.flips.size() == 3)
        run_groups<3, kBackward>(pass, tangents + first, state, costate, found, norm);
      if (pass.flips.size() == 2)
        run_groups<2, kBackward>(pass, tangents + first, state, costate, found, norm);
      if (pass.flips.size() == 1)
        run_groups<1, kBackward>(pass, tangents + first, state, costate, found, norm);
      first += !kBackward * pass.flips.size();
      team.barrier();
    });
    return norm;
  }

  template <bool kBackward>
  CQNN_INLINE Word rescale(Word norm, int bits, Word* state, Word* costate) const {
    const Word factor = normaliser(norm);
    for_each_index(bits, [&](uint32_t i) CQNN_INLINED {
      state[i] *= factor;
      if constexpr (kBackward) costate[i] *= factor;
    });
    team.barrier();
    return norm * factor * factor;
  }
};

}  // namespace
}  // namespace cqnn
