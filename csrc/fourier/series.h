// A partial Fourier series whose coefficients are operators, and its step through a stage.
#pragma once

#include <memory>
#include <utility>

#include "../threads.h"
#include "sweep.h"

namespace cqnn::fourier {

// What an encoding adds to a harmonic's frequency.
struct Shift {
  uint64_t key;  // keys add modulo kPrime, and are equal exactly where frequencies are
  bool own;      // no other encoding can make up for this one, so its branches never meet

  uint64_t applied(uint64_t to, int branch) const {
    return branch == 0 ? to : add_modulo(to, branch == 1 ? key : kPrime - key);
  }
};

// For each branch, the row of the earlier series that leads to a row, or -1.
using Parents = std::array<int32_t, kBranches>;

template <class Number>
struct Series {
  struct Row {
    uint64_t key;
    Parents parents;
    bool signed_own;  // it has taken the + or - branch of an own frequency
    Number* values;
  };

  std::vector<Row> rows;  // none is zero
  std::unique_ptr<Number[]> storage;
  size_t capacity = 0;

  static Series unit(typename Number::Source one) {
    Series series{{}, std::make_unique<Number[]>(1), 1};
    series.storage[0] = Number::weight(one, 0);
    series.rows.push_back({0, {}, false, series.storage.get()});
    return series;
  }

  double bytes() const { return double(capacity) * sizeof(Number) + double(rows.capacity()) * sizeof(Row); }

  // The rows that branches [first, last) lead to. Those of a shared frequency are merged, and sorted by key.
  std::vector<Row> successors(Shift shift, int first, int last) const {
    std::vector<Row> next;
    next.reserve(rows.size() * (last - first));
    for (int32_t row = 0; row < int32_t(rows.size()); ++row) {
      for (int branch = first; branch < last; ++branch) {
        const bool signed_own = rows[row].signed_own || (shift.own && branch != 0);
        next.push_back({shift.applied(rows[row].key, branch), {-1, -1, -1}, signed_own, nullptr});
        next.back().parents[branch] = row;
      }
    }
    if (shift.own) return next;
    std::sort(next.begin(), next.end(), [](const Row& a, const Row& b) { return a.key < b.key; });
    size_t kept = 0;
    for (const Row& row : next) {
      if (kept == 0 || next[kept - 1].key != row.key) next[kept++] = row;
      Parents& parents = next[kept - 1].parents;
      for (int branch = first; branch < last; ++branch)
        parents[branch] = std::max(parents[branch], row.parents[branch]);
    }
    next.resize(kept);
    return next;
  }

  // Works out the given successors, and drops those that vanish.
  Series through(const Stage<Number>& stage, std::vector<Row> successors, Team& team) const {
    const size_t count = successors.size(), size = stage.size(), chunk = rows_per_task(stage.products());
    Series next{std::move(successors), std::make_unique_for_overwrite<Number[]>(count * size), count * size};
    team.for_each((count + chunk - 1) / chunk, [&](int64_t task) {
      team.checkpoint();
      std::vector<Number> scratch;
      Number* free = &next.storage[task * chunk * size];
      for (Row& row : std::span(next.rows).subspan(task * chunk, std::min(chunk, count - task * chunk))) {
        typename Stage<Number>::Sources sources{};
        for (int branch = 0; branch < kBranches; ++branch) {
          if (row.parents[branch] >= 0) sources[branch] = rows[row.parents[branch]].values;
        }
        if (stage.run(sources, free, scratch)) row.values = std::exchange(free, free + size);
      }
    });
    std::erase_if(next.rows, [](const Row& row) { return !row.values; });
    return next;
  }
};

}  // namespace cqnn::fourier
