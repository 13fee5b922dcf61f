// A readout's way back through a circuit, as sparse linear steps. cqnn/fourier/sweep.py builds it.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "numbers.h"

namespace cqnn::fourier {

// Thrown as soon as a request is known to need more memory or time than it is allowed.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Budget {
  double bytes, products;

  void check(double needed_bytes, double needed_products) const {
    if (needed_bytes > bytes) throw TooLarge("memory");
    if (needed_products > products) throw TooLarge("time");
  }
};

template <class Weight>
struct Entry {
  uint32_t to, from;
  Weight weight;
};

// A sparse matrix on some bits of an index, and the identity on the bits that it spares.
struct Operation {
  uint32_t size, size_before;
  uint32_t n_strings;  // the result has this many for each bond, and bond r is readout r's
  uint32_t spared_to, spared_from;
  std::vector<Entry<uint32_t>> entries;  // their weights are indices
  std::vector<uint32_t> sums;            // the places that several entries lead to

  // Calls visit(to, from) for each value of the spared bits.
  template <class Visit>
  void for_each_offset(Visit&& visit) const {
    uint32_t to = 0, from = 0;
    do {
      visit(to, from);
      to = (to - spared_to) & spared_to, from = (from - spared_from) & spared_from;
    } while (from != 0);
  }

  template <class Number>
  void accumulate(const std::vector<Entry<Number>>& terms, const Number* in, Number* out) const {
    for (const Entry<Number>& term : terms) {
      for_each_offset([weight = term.weight, source = in + term.from, target = out + term.to](
                          uint32_t to, uint32_t from) { target[to] += weight * source[from]; });
    }
  }

  // Clears what has cancelled. It follows every step, because a value that cancels twice over does so in its
  // twin too, and then nothing tells its rounding from a number.
  template <class Number>
  void settle(Number* out) const {
    for (uint32_t place : sums)
      for_each_offset([target = out + place](uint32_t to, uint32_t) { target[to].settle(); });
  }

  double products() const { return double(entries.size()) * (uint64_t(1) << __builtin_popcount(spared_to)); }
};

// An encoding splits an operator into the parts that gain 0, +1 and -1 times its frequency. Each branch has
// its own kRotationWeights weights, of which the first is for the strings that commute with the gate.
constexpr int kBranches = 3, kRotationWeights = 4;

struct Step {
  int32_t operation, first_weight;
  int32_t encoding;  // or -1
  double scale;      // of the numbers that its weights were worked out from
};

// The sweep starts from the number 1, and ends with one number for each readout.
struct Sweep {
  std::vector<Operation> operations;
  std::vector<Step> steps;

  const Operation& operation(const Step& step) const { return operations[step.operation]; }
  uint32_t n_readouts() const { return operation(steps.back()).size; }

  // The steps, cut before each encoding.
  std::vector<std::span<const Step>> stages() const {
    std::vector<std::span<const Step>> cuts;
    for (size_t start = 0, end = 1; start < steps.size(); ++end) {
      if (end < steps.size() && steps[end].encoding < 0) continue;
      cuts.emplace_back(&steps[start], end - start);
      start = end;
    }
    return cuts;
  }

  double products(std::span<const Step> stage) const {
    double total = 0;
    for (const Step& step : stage) total += operation(step).products();
    return total;
  }
};

// The number of rows of this cost that make a task worth a thread.
inline size_t rows_per_task(double products) { return 1 + size_t(1e5 / (products + 1)); }

// A stage with its weights filled in.
template <class Number>
class Stage {
 public:
  using Sources = std::array<const Number*, kBranches>;

  Stage(const Sweep& sweep, std::span<const Step> steps, const typename Number::Source* weights)
      : sweep_(sweep),
        steps_(steps),
        size_(sweep.operation(steps.back()).size),
        products_(sweep.products(steps)),
        encoding_(steps[0].encoding) {
    const auto filled = [&](const Step& step, int branch) {
      std::vector<Entry<Number>> terms;
      terms.reserve(sweep.operation(step).entries.size());
      uint64_t seed = scramble((&step - sweep.steps.data()) * kBranches + branch);
      for (const auto [to, from, index] : sweep.operation(step).entries) {
        const auto weight = weights[step.first_weight + branch * kRotationWeights + index];
        if (weight != decltype(weight){})
          terms.push_back({to, from, Number::weight(weight, ++seed, step.scale)});
      }
      return terms;
    };
    for (int branch = 0; branch < n_branches(); ++branch) branches_[branch] = filled(steps[0], branch);
    for (const Step& step : steps.subspan(1)) rest_.push_back(filled(step, 0));
    for (const Step& step : steps) widest_ = std::max(widest_, sweep.operation(step).size);
  }

  int encoding() const { return encoding_; }
  int n_branches() const { return encoding() < 0 ? 1 : kBranches; }
  uint32_t size() const { return size_; }
  double products() const { return products_; }

  // Multiplies the steps out into one matrix for each branch, if that saves work on this many rows.
  void fuse(size_t n_rows) {
    const uint32_t size_before = sweep_.operation(steps_[0]).size_before;
    if (n_rows < 8 * size_t(size_before)) return;
    std::vector<Number> unit(size_before), column(size()), scratch;
    std::array<Matrix, kBranches> fused;
    uint64_t seed = scramble(~uint64_t(steps_.data() - sweep_.steps.data()));
    for (int branch = 0; branch < n_branches(); ++branch) {
      std::vector<Entry<Number>> entries;
      for (uint32_t from = 0; from < size_before; unit[from++] = {}) {
        unit[from] = Number::weight(1, from);
        if (!run_branch(branch, unit.data(), column.data(), scratch)) continue;
        for (uint32_t to = 0; to < column.size(); ++to) {
          if (column[to].is_zero()) continue;
          // Like any weight, each entry is off in a way of its own.
          entries.push_back({to, from, column[to] * Number::weight(1, ++seed)});
        }
        if (entries.size() > products()) return;
      }
      fused[branch] = Matrix(entries, size());
    }
    fused_ = std::move(fused);
  }

  // Sends each source down its branch, and their sum through the stage. Returns false if nothing is left.
  bool run(const Sources& sources, Number* result, std::vector<Number>& scratch) const {
    if (fused_) return run_fused(sources, result);
    return run_steps(sources, result, scratch) &&
           !std::all_of(result, result + size(), [](const Number& n) { return n.is_zero(); });
  }

  // The same for one source.
  bool run_branch(int branch, const Number* source, Number* result, std::vector<Number>& scratch) const {
    if (fused_) {
      const Matrix& matrix = (*fused_)[branch];
      return gather(result, [&](uint32_t to, Number& sum) { matrix.add_row(to, source, sum); });
    }
    Sources sources{};
    sources[branch] = source;
    return run(sources, result, scratch);
  }

 private:
  // Kept by rows, so that each sum stays in registers.
  struct Matrix {
    std::vector<uint32_t> starts;
    std::vector<Entry<Number>> entries;

    Matrix() = default;
    Matrix(const std::vector<Entry<Number>>& given, uint32_t n_rows)
        : starts(n_rows + 1), entries(given.size()) {
      for (const Entry<Number>& entry : given) ++starts[entry.to];
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
      for (size_t k = given.size(); k-- > 0;) entries[--starts[given[k].to]] = given[k];
    }

    void add_row(uint32_t to, const Number* source, Number& sum) const {
      for (uint32_t k = starts[to]; k < starts[to + 1]; ++k)
        sum += entries[k].weight * source[entries[k].from];
    }
  };

  bool run_fused(const Sources& sources, Number* result) const {
    return gather(result, [&](uint32_t to, Number& sum) {
      for (int branch = 0; branch < kBranches; ++branch) {
        if (sources[branch]) (*fused_)[branch].add_row(to, sources[branch], sum);
      }
    });
  }

  template <class Add>
  bool gather(Number* result, Add add) const {
    bool any = false;
    for (uint32_t to = 0; to < size_; ++to) {
      Number sum{};
      add(to, sum);
      any |= sum.settle();
      result[to] = sum;
    }
    return any;
  }

  bool run_steps(const Sources& sources, Number* result, std::vector<Number>& scratch) const {
    scratch.resize(2 * size_t(widest_));
    Number *current = scratch.data(), *next = current + widest_;
    const Operation& split = sweep_.operation(steps_[0]);
    std::fill_n(current, split.size, Number{});
    for (int branch = 0; branch < kBranches; ++branch) {
      if (sources[branch]) split.accumulate(branches_[branch], sources[branch], current);
    }
    split.settle(current);
    if (std::all_of(current, current + split.size, [](const Number& n) { return n.is_zero(); })) return false;
    for (size_t index = 0; index < rest_.size(); ++index, std::swap(current, next)) {
      const Operation& operation = sweep_.operation(steps_[index + 1]);
      std::fill_n(next, operation.size, Number{});
      operation.accumulate(rest_[index], current, next);
      operation.settle(next);
    }
    std::copy_n(current, size(), result);
    return true;
  }

  const Sweep& sweep_;
  std::span<const Step> steps_;
  uint32_t size_;
  double products_;
  int encoding_;
  std::array<std::vector<Entry<Number>>, kBranches> branches_;
  std::optional<std::array<Matrix, kBranches>> fused_;
  std::vector<std::vector<Entry<Number>>> rest_;
  uint32_t widest_ = 0;
};

}  // namespace cqnn::fourier
