// A circuit as the kernel runs it. cqnn/engines/plan builds it, and says what each part means.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

namespace cqnn {

inline constexpr int kMaxPassSize = 3;
inline constexpr int kMaxTileBits = 16;

inline uint64_t parity(uint64_t bits) { return std::popcount(bits) & 1; }

// Each slot is a sum of terms coefficient × parameter × feature. Index n_params or n_features stands for 1.
struct Table {
  struct Term {
    int32_t slot, param, feature;
    double coefficient;
  };

  Table(int n_slots, int n_params, int n_features, std::vector<Term> all_terms)
      : n_slots(n_slots), n_params(n_params), n_features(n_features), terms(std::move(all_terms)) {
    std::vector<bool> varies(n_slots);
    first_term.assign(n_slots + 1, 0);
    for (const Term& term : terms) {
      ++first_term.at(term.slot + 1);
      if (term.feature < n_features) varies[term.slot] = true;
      if (term.param < n_params) trainable.push_back(term);
    }
    for (int slot = 0; slot < n_slots; ++slot) {
      first_term[slot + 1] += first_term[slot];
      (varies[slot] ? varying : uniform).push_back(slot);
    }
  }

  int n_slots, n_params, n_features;
  std::vector<Term> terms, trainable;
  std::vector<int32_t> first_term;
  std::vector<int32_t> varying, uniform;  // the slots that do and do not depend on the sample
};

// The real matrix that sends entry i to entry i ^ flip, negated if i & phase has odd parity.
struct Op {
  uint32_t flip, phase;
};

// Up to three rotations with independent flips. They mix the words of each group, base ^ offsets[e], only
// among themselves, so a group is loaded once for all three.
//
// A cursor walks the groups. Its low half is the base. Its high half has four bits for each rotation, which
// pick that rotation's row of signs: the base's parity on top, and below it the other flips' parities.
struct Pass {
  Pass(const Op* ops, int size, int bits) : size(size), bits(bits) {
    if (size < 1 || size > kMaxPassSize || bits < size || bits > kMaxTileBits)
      throw std::logic_error("bad pass");
    uint32_t pivots = 0;
    for (int e = 1; e < 1 << size; ++e) {
      offsets[e] = offsets[e & (e - 1)] ^ ops[std::countr_zero(unsigned(e))].flip;
      pivots |= std::bit_floor(offsets[e]);
    }
    for (int gate = 0; gate < size; ++gate) {
      for (int other = 0; other < size; ++other) {
        if (other != gate)
          start |= parity(ops[gate].phase & ops[other].flip) << (32 + 4 * gate + other - (other > gate));
      }
    }
    uint64_t step = 0;
    for (int bit = 0, n_steps = 0; bit < bits; ++bit) {
      if (pivots >> bit & 1) continue;
      step ^= 1u << bit;
      for (int gate = 0; gate < size; ++gate) step ^= uint64_t(ops[gate].phase >> bit & 1) << (35 + 4 * gate);
      steps[n_steps++] = step;
    }
  }

  int size, bits;
  std::array<uint32_t, 1 << kMaxPassSize> offsets{};
  uint64_t start = 0;
  std::array<uint64_t, kMaxTileBits> steps{};  // to reach group g, XOR the cursor with steps[countr_zero(g)]
};

// Ops for one visit to a state. Op k's angle, weight or expectation is value number first + k.
struct Stage {
  int bits, first;
  std::vector<Op> ops;
  std::vector<Pass> passes;
  std::vector<uint64_t> inner, outer, outer_phases;  // only for a wide state

  int tile_bits() const { return inner.empty() ? bits : int(inner.size()); }
};

using Sweep = std::vector<Stage>;

struct Measurement {
  std::vector<Sweep> factors;
  Sweep paulis;
};

struct Register {
  int bits;
  bool wide;
  Sweep rotations;
  std::vector<Measurement> measurements;

  int64_t words(int lanes) const { return (int64_t(1) << bits) / (wide ? lanes : 1); }

  // The state and the products of its factors; for derivatives, all of those products and the costate.
  int n_states(bool derivatives) const {
    size_t factors = 0;
    for (const Measurement& measurement : measurements) factors += measurement.factors.size();
    return derivatives ? 2 + factors : factors ? 3 : 1;
  }
};

struct LoneQubit {
  std::vector<uint8_t> axes;
  int first_angle, vector;
};

// Polynomials in earlier values, numbered from `first`. The last n_outputs are the outputs.
struct Readouts {
  using Product = std::pair<double, std::vector<int32_t>>;

  std::vector<std::vector<Product>> polynomials;
  int first, n_outputs;
  bool absolute;

  int n_values() const { return first + int(polynomials.size()); }
};

struct Plan {
  Plan(Table table, std::vector<Register> registers, std::vector<LoneQubit> lone_qubits, Readouts readouts)
      : table(std::move(table)),
        registers(std::move(registers)),
        lone_qubits(std::move(lone_qubits)),
        readouts(std::move(readouts)) {
    cost = 40 + 10.0 * this->table.n_slots + this->table.terms.size();
    for (const Register& reg : this->registers) {
      wide |= reg.wide;
      cost += 4.0 * reg.words(8) * reg.n_states(true);
      for (const Stage& stage : reg.rotations) {
        n_tangents += stage.ops.size();
        for (const Pass& pass : stage.passes)
          cost += 3.0 * pass.size * (int64_t(1) << (pass.bits + stage.outer.size()));
      }
    }
    n_angles = n_tangents;
    for (const LoneQubit& qubit : this->lone_qubits) n_angles += qubit.axes.size();
    for (const auto& polynomial : this->readouts.polynomials) {
      for (const auto& [coefficient, operands] : polynomial) {
        longest_product = std::max(longest_product, operands.size());
        cost += 4.0 * operands.size();
      }
    }
  }

  Table table;
  std::vector<Register> registers;
  std::vector<LoneQubit> lone_qubits;
  Readouts readouts;
  int n_tangents = 0, n_angles = 0;  // slots below these are angles of registers, and angles of any kind
  size_t longest_product = 0;
  bool wide = false;  // whether a word holds one sample instead of one in each lane
  double cost = 0;    // rough cycles for one word's gradient, to size the threads' tasks
};

}  // namespace cqnn
