// A circuit as the kernel runs it. cqnn/engines/plan/parts.py has the same fields, and explains them.
//
// The headers in this folder serve both the CPU and CUDA, so they use no library. Each device supplies List,
// the integer types, Word with its helpers, Slopes, and the Loops over a state.
#pragma once

namespace cqnn {

struct SlotTerm {
  int slot, param, feature;
  double coefficient;
};

struct Node {
  int feature, argument;
  List<int> uses;
};

struct Level {
  enum Function {
    kProduct,
    kMax,
    kPower,
    kAtan2,
    kReciprocal,
    kSqrt,
    kExp,
    kLog,
    kTanh,
    kSin,
    kCos,
    kAsin,
    kAcos,
    kAtan,
    kSinh,
    kCosh,
    kAsinh,
    kAtanh,
    kErf,
    kSign,
    kFloor
  };

  int function;
  List<Node> nodes;

  static constexpr bool is_binary(int function) { return function <= kAtan2; }
};

struct TermRow {
  int slot, first_term;
};

struct TermBlock {
  bool continues;
  List<int> features;
  List<TermRow> rows;
};

struct SlotTerms {
  int n_slots, n_params, n_features, n_nodes;
  List<SlotTerm> terms, trainable;
  List<int> first_term, first_trainable, varying, uniform;
  List<TermBlock> varying_blocks, trainable_blocks;
  List<Level> levels;
  int n_uniform_levels;
};

struct Op {
  uint32_t flip, phase;
};

struct Pass {
  int shape, bits;
  uint64_t start;
  List<uint32_t> flips;
  List<uint64_t> steps;
};

struct Stage {
  int bits, tile_bits, first;
  List<Op> ops;
  List<Pass> passes;
  List<uint64_t> inner, outer, outer_phases;
};

using Stages = List<Stage>;

struct Measurement {
  List<Stages> factors;
  Stages paulis;
  int bra, ket;
};

struct Shear {
  int after, to, from;
  Stages generators;
};

struct Register {
  int bits;
  bool wide;
  int n_factors;
  Stages rotations;
  List<Measurement> measurements;
  int n_coefficients;
  List<Shear> shears;

  // The state and two products with the factors; for derivatives, the costate and all those products.
  constexpr int n_states(bool derivatives) const {
    return derivatives ? 2 * n_coefficients + n_factors : n_coefficients + (n_factors ? 2 : 0);
  }
};

struct LoneQubit {
  List<int> axes;
  int first_angle, vector;
};

struct IndexTable {
  List<uint64_t> places;
  List<double> factors;
  int n_merges, n_splits, n_pairs, n_scaled;
};

struct Update {
  enum Kind { kRotate, kAdd, kCarry };

  int kind, table, value;
};

struct Segment {
  uint64_t offset;
  int n_replays;
  List<Update> updates;
};

struct Sweep {
  List<Segment> segments;
  uint64_t stride, n_words;
  int first_angle, n_angles, result;
};

struct Product {
  double coefficient;
  List<int> operands;
};

// The numbers from `begin` up to `end`.
struct Run {
  int begin, end;

  // Which of `count` values, numbered from `first` on, are in the run.
  constexpr Run among(int first, int count) const {
    return {begin > first ? begin - first : 0, end < first + count ? end - first : count};
  }
};

struct Plan {
  SlotTerms table;
  List<Register> registers;
  List<LoneQubit> lone_qubits;
  List<Sweep> sweeps;
  List<IndexTable> tables;
  List<List<Product>> polynomials;
  List<List<Run>> sources;
  List<int> signs;
  List<double> shifts;
  int n_tangents, n_angles, n_values, n_outputs, longest_product;
  bool wide;
  double cost;
};

// R parameter sets × K samples, with m outputs, P parameters and F features.
struct Job {
  // kParamVjp is kVjp without the gradients in the features. A GPU lacks the last two.
  enum Kind { kPredict, kLoss, kVjp, kJacobian, kFeatureGradient, kParamVjp, kFisher, kHessian };

  Kind kind;
  int64_t n_sets, n_samples;
  const double* params;    // (R, P)
  const double* features;  // (K, F)
  const double* given;     // kLoss and kHessian: targets (K, m); kVjp: a cotangent (R, K, m)
  double* outputs;         // kPredict and kJacobian: (R, K, m)
  double* rows;            // kVjp: (R, K, F); kJacobian: (R, K, m, P); kFeatureGradient: (R, K, m, F);
                           // kFisher: (R, K, P, P)
  bool stacked;            // whether each set has its own features (R, K, F) and targets (R, K, m)

  constexpr bool derivatives() const { return kind != kPredict; }
  // Whether the job also sums a gradient (R, P) over the samples.
  constexpr bool sums() const { return kind == kLoss || has_cotangent(); }
  constexpr bool has_cotangent() const { return kind == kVjp || kind == kParamVjp; }
};

}  // namespace cqnn
