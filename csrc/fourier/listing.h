// Every non-zero coefficient, at given parameter values.
#pragma once

#include "series.h"

namespace cqnn::fourier {

using Complex = std::complex<double>;

// Some non-zero terms of a series: a key, n frequencies and m coefficients for each.
struct Terms {
  std::vector<uint64_t> keys;
  std::vector<double> frequencies;
  std::vector<Complex> coefficients;

  double bytes() const { return 8.0 * (keys.size() + frequencies.size() + 2 * coefficients.size()); }
};

// Of each conjugate pair, one term is listed: that whose first sign at an own frequency is +, or, if it has
// none, that with the lower key.
class Listing {
 public:
  // `slopes` holds n frequencies for each encoding.
  Listing(const Sweep& sweep, const Complex* weights, const std::vector<Shift>& shifts, const double* slopes,
          size_t n, Budget budget, Team& team)
      : sweep_(sweep),
        weights_(weights),
        shifts_(shifts),
        slopes_(slopes),
        n_(n),
        m_(sweep.n_readouts()),
        budget_(budget),
        team_(team),
        frequencies_(n),
        products_left_(sweep.products(sweep.steps)) {}

  // The terms, in pieces.
  std::vector<Terms> run() && {
    const auto stages = sweep_.stages();
    auto n_shared_left = std::ranges::count(shifts_, false, &Shift::own);
    size_t next = 0;
    for (; next < stages.size(); ++next) {
      if (!n_shared_left && stages.size() - next <= kTail && series_.rows.size() >= kFewestRows) break;
      n_shared_left -= !shift_of(stages[next][0].encoding).own;
      advance(stages[next], n_shared_left == 0);
    }
    return finish(std::span(stages).subspan(next));
  }

 private:
  using Number = Rounded<double>;
  using Row = Series<Number>::Row;
  using Steps = std::span<const Step>;

  // Most rows arise in the last few stages. Where no branches meet, those are walked depth first, in cache.
  static constexpr size_t kTail = 5;
  static constexpr size_t kFewestRows = 16;  // for the threads to share

  // One thread's walk, with an operator and its frequencies for each depth.
  struct Walk {
    std::array<std::vector<Number>, kTail> values;
    std::vector<double> frequencies;
    std::vector<Number> scratch;
    double products = 0;
    Terms terms;
  };

  Shift shift_of(int encoding) const { return encoding < 0 ? Shift{0, true} : shifts_[encoding]; }

  void shift_frequencies(const double* earlier, int encoding, int branch, double* shifted) const {
    for (size_t input = 0; input < n_; ++input) {
      const double step = branch == 0 ? 0 : (branch == 1 ? 1 : -1) * slopes_[encoding * n_ + input];
      const double sum = earlier[input] + step;
      shifted[input] = std::abs(sum) < 1e-14 * std::abs(step) ? 0 : sum;  // as in 0.1 + 0.2 - 0.3
    }
  }

  void append(const Row& row, const double* frequencies, uint32_t n_strings, Terms& terms) const {
    terms.keys.push_back(row.key);
    for (size_t input = 0; input < n_; ++input) terms.frequencies.push_back(frequencies[input]);
    for (size_t readout = 0; readout < m_; ++readout)
      terms.coefficients.push_back(row.values[readout * n_strings].value());
  }

  // Whether an operator is a multiple of the identity for each readout, with nothing still to come.
  bool is_number(std::span<const Number> values, uint32_t n_strings) const {
    for (uint32_t index = 0; index < values.size(); ++index) {
      if (!values[index].is_zero() && (index % n_strings || index / n_strings >= m_)) return false;
    }
    return true;
  }

  static bool is_conjugate(const Row& row) { return !row.signed_own && row.key > kPrime / 2; }

  // Takes all rows through a stage.
  void advance(Steps steps, bool all_met) {
    Stage<Number> stage(sweep_, steps, weights_);
    stage.fuse(series_.rows.size());
    const bool last = &steps.back() == &sweep_.steps.back();
    auto rows = series_.successors(shift_of(stage.encoding()), 0, stage.n_branches());
    std::erase_if(rows, [&](const Row& row) {
      if (!row.signed_own) return last && is_conjugate(row);
      return row.parents[2] >= 0 && !series_.rows[row.parents[2]].signed_own;
    });
    const double row_bytes = stage.size() * sizeof(Number) + sizeof(Row) + 8 * n_;
    budget_.check(series_.bytes() + early_.bytes() + rows.size() * row_bytes,
                  products_done_ + rows.size() * products_left_);
    products_left_ -= stage.products(), products_done_ += rows.size() * stage.products();
    series_ = series_.through(stage, std::move(rows), team_);

    // A row that has become a number leaves now, so that a sum over many qubits does not carry it along.
    const uint32_t n_strings = sweep_.operation(steps.back()).n_strings;
    std::vector<double> shifted(series_.rows.size() * n_);
    size_t kept = 0;
    for (const Row& row : series_.rows) {
      const int branch = row.parents[0] >= 0 ? 0 : row.parents[1] >= 0 ? 1 : 2;
      double* own = shifted.data() + kept * n_;
      shift_frequencies(frequencies_.data() + row.parents[branch] * n_, stage.encoding(), branch, own);
      if (last || (row.signed_own && all_met && is_number({row.values, stage.size()}, n_strings))) {
        append(row, own, n_strings, early_);
      } else {
        series_.rows[kept++] = row;
      }
    }
    series_.rows.resize(kept);
    frequencies_.swap(shifted);
  }

  // Takes each row through the stages that are left.
  std::vector<Terms> finish(std::span<const Steps> stages) {
    const size_t count = series_.rows.size();
    double products = 0;  // for one row, in which about two of three branches survive
    for (const Steps steps : stages) {
      const size_t growth = size_t(1) << tail_.size();
      tail_.emplace_back(sweep_, steps, weights_).fuse(count * growth);
      products += kBranches * growth * tail_.back().products();
    }
    budget_.check(0, products_done_ + count * products);
    const size_t chunk = rows_per_task(8 * products);
    std::vector<Terms> pieces((count + chunk - 1) / chunk);
    std::atomic<uint64_t> bytes = series_.bytes() + early_.bytes(), products_done = products_done_;
    team_.for_each(pieces.size(), [&](int64_t task) {
      team_.checkpoint();
      Walk walk;
      walk.frequencies.resize(kTail * n_);
      for (size_t depth = 0; depth < tail_.size(); ++depth) walk.values[depth].resize(tail_[depth].size());
      for (size_t row = task * chunk; row < std::min(count, (task + 1) * chunk); ++row)
        descend<0>(series_.rows[row], frequencies_.data() + row * n_, walk);
      budget_.check(bytes += uint64_t(walk.terms.bytes()), products_done += uint64_t(walk.products));
      pieces[task] = std::move(walk.terms);
    });
    pieces.push_back(std::move(early_));
    return pieces;
  }

  template <size_t kDepth>
  void descend(const Row& row, const double* frequencies, Walk& walk) const {
    if (kDepth == tail_.size()) {
      if (!is_conjugate(row)) append(row, frequencies, 1, walk.terms);
    } else if constexpr (kDepth < kTail) {
      const Stage<Number>& stage = tail_[kDepth];
      const Shift shift = shift_of(stage.encoding());
      const int n_branches = std::min(stage.n_branches(), row.signed_own ? 3 : 2);
      Number* values = walk.values[kDepth].data();
      double* shifted = walk.frequencies.data() + kDepth * n_;
      if (stage.products() > 1e5) team_.checkpoint();
      walk.products += n_branches * stage.products();
      for (int branch = 0; branch < n_branches; ++branch) {
        if (!stage.run_branch(branch, row.values, values, walk.scratch)) continue;
        shift_frequencies(frequencies, stage.encoding(), branch, shifted);
        descend<kDepth + 1>({shift.applied(row.key, branch), {}, row.signed_own || branch, values}, shifted,
                            walk);
      }
    }
  }

  const Sweep& sweep_;
  const Complex* weights_;
  const std::vector<Shift>& shifts_;
  const double* slopes_;
  const size_t n_, m_;
  const Budget budget_;
  Team& team_;
  Series<Number> series_ = Series<Number>::unit(1);
  std::vector<double> frequencies_;  // of its rows
  double products_left_, products_done_ = 0;
  Terms early_;
  std::vector<Stage<Number>> tail_;
};

}  // namespace cqnn::fourier
