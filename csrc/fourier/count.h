// Counting harmonics without listing them: harmonics whose futures are alike are carried as one.
#pragma once

#include <unordered_map>

#include "series.h"
#include "sets.h"

namespace cqnn::fourier {

// Masks whose parities sort a stage's strings into blocks. The blocks of one harmonic are linearly
// independent functions of the parameters (see cqnn/fourier/symmetry.py), so none can cancel another.
using Checks = std::vector<uint32_t>;

inline uint32_t block_of(uint32_t index, const Checks& checks) {
  uint32_t block = 0;
  for (uint32_t mask : checks) block = block << 1 | __builtin_parity(index & mask);
  return block;
}

// Scales each block so that it starts with the same generic number in every series. That forgets how the
// series came about, and changes none of the zeros that it leads to. Returns what is left to tell it by.
template <class Number>
std::vector<uint64_t> normalise(Series<Number>& series, const std::vector<uint32_t>& blocks, uint64_t seed) {
  std::unordered_map<uint32_t, uint32_t> place;
  std::vector<Number> leaders, scales;
  const auto for_each_value = [&](auto&& visit) {
    for (size_t row = 0; row < series.rows.size(); ++row) {
      for (uint32_t index = 0; index < blocks.size(); ++index) {
        if (Number& value = series.rows[row].values[index]; !value.is_zero()) visit(row, index, value);
      }
    }
  };
  for_each_value([&](size_t, uint32_t index, const Number& value) {
    if (!place.try_emplace(blocks[index], uint32_t(leaders.size())).second) return;
    leaders.push_back(value);
    scales.push_back(Number::generic(seed + blocks[index]));
  });
  divide(scales, leaders);
  std::vector<uint64_t> digest;
  for_each_value([&](size_t row, uint32_t index, Number& value) {
    value = value * scales[place[blocks[index]]];
    digest.insert(digest.end(), {series.rows[row].key, index});
    value.digest(digest);
  });
  return digest;
}

// Thrown where a coefficient is about to underflow, which would leave it out of the count.
struct Underflow : TooLarge {
  Underflow() : TooLarge("of a float's range") {}
};

// Carries the coefficients through the first checks.size() stages, and sets through the others.
template <class Number>
Tally count(const Sweep& sweep, const typename Number::Source* weights, const std::vector<Shift>& shifts,
            const std::vector<Checks>& checks, Budget budget, Team& team) {
  const auto stages = sweep.stages();
  double products_left = 0, products_done = 0;
  for (size_t index = 0; index < checks.size(); ++index) products_left += sweep.products(stages[index]);

  std::vector<Series<Number>> states;
  states.push_back(Series<Number>::unit(1));
  Tally paths = Tally::one();
  std::vector<uint32_t> blocks;
  for (size_t index = 0; index < checks.size(); ++index) {
    const Stage<Number> stage(sweep, stages[index], weights);
    blocks.resize(stage.size());
    for (uint32_t string = 0; string < stage.size(); ++string)
      blocks[string] = block_of(string, checks[index]);

    // An own frequency splits a state in three. A shared one adds rows to it, and its key is all that counts.
    const Shift shift = stage.encoding() < 0 ? Shift{0, true} : shifts[stage.encoding()];
    const int n_children = shift.own ? stage.n_branches() : 1;
    double rows = 0, next_rows = 0, bytes = 0;
    for (const auto& state : states) {
      rows += state.rows.size(), bytes += state.bytes();
      next_rows += shift.own ? state.rows.size() * n_children : state.successors(shift, 0, kBranches).size();
    }
    const double digest_bytes = states.size() * n_children > 1 ? 24 : 0;
    budget.check(bytes + next_rows * stage.size() * (sizeof(Number) + digest_bytes),
                 products_done + rows * products_left);
    products_left -= stage.products(), products_done += rows * stage.products();

    std::vector<Series<Number>> children(states.size() * n_children);
    std::vector<std::vector<uint64_t>> digests(children.size());
    const size_t chunk = rows_per_task(stage.products() * rows / states.size() + 1000);
    team.for_each((children.size() + chunk - 1) / chunk, [&](int64_t task) {
      for (size_t child = task * chunk; child < std::min(children.size(), (task + 1) * chunk); ++child) {
        const auto& state = states[child / n_children];
        const int branch = child % n_children;
        auto rows = shift.own ? state.successors({0, true}, branch, branch + 1)
                              : state.successors(shift, 0, kBranches);
        children[child] = state.through(stage, std::move(rows), team);
        for (const auto& row : children[child].rows) {
          if (std::ranges::any_of(row.values, row.values + stage.size(), &Number::is_faint))
            throw Underflow();
        }
        if (children.size() > 1) digests[child] = normalise(children[child], blocks, scramble(index));
      }
    });

    Catalogue catalogue;
    std::vector<Edge> edges;
    states.clear();
    for (uint32_t child = 0; child < children.size(); ++child) {
      if (children[child].rows.empty()) continue;
      const auto digest = std::move(digests[child]);
      edges.push_back({child / n_children, catalogue.number(digest, Catalogue::hash(digest)), 1});
      if (edges.back().to == states.size()) states.push_back(std::move(children[child]));
    }
    paths = flow(paths, edges, states.size());
    if (states.empty()) return paths.sums(1);
  }

  // No frequency is shared from here on, so each row goes its own way.
  std::vector<Set> sets;
  std::vector<Edge> edges;
  for (uint32_t state = 0; state < states.size(); ++state) {
    for (const auto& row : states[state].rows) {
      edges.push_back({state, uint32_t(sets.size()), 1});
      sets.push_back(empty_set(blocks.size()));
      for (uint32_t string = 0; string < blocks.size(); ++string) {
        if (!row.values[string].is_zero()) insert(sets.back(), string);
      }
    }
  }
  return count_by_sets(sweep, std::span(stages).subspan(checks.size()), sets, flow(paths, edges, sets.size()),
                       budget, team);
}

}  // namespace cqnn::fourier
