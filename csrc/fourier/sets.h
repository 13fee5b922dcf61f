// Counting where nothing can cancel, so that only a harmonic's set of Pauli strings matters.
#pragma once

#include <map>

#include "../threads.h"
#include "sweep.h"
#include "tally.h"

namespace cqnn::fourier {

using Set = std::vector<uint64_t>;  // one bit for each string

inline Set empty_set(size_t size) { return Set((size + 63) / 64); }
inline void insert(Set& set, uint32_t index) { set[index / 64] |= uint64_t(1) << (index % 64); }

// The + and - branches of an encoding reach the same strings, so a set has two successors, not three.
enum Side { kCommuting, kAnticommuting, kWhole };
constexpr std::array<uint32_t, 2> kPathsPerSide = {1, 2};
constexpr double kWorkPerByte = 3.0 / 8;  // each word of a tally is cleared, and added along two edges

// An operation on sets. Where it keeps the size, it works on whole words.
class SetMap {
 public:
  SetMap(const Operation& operation, Side side) : operation_(operation) {
    if (operation.size != operation.size_before) return;
    for (const auto [to, from, weight] : operation.entries) {
      if (side != kWhole && side != (weight == 0 ? kCommuting : kAnticommuting)) continue;
      Set& mask = moves_.try_emplace(to ^ from, empty_set(operation.size)).first->second;
      operation.for_each_offset([&, from = from](uint32_t, uint32_t offset) { insert(mask, from + offset); });
    }
  }

  void apply(Words in, Set& out, Set& scratch) const {
    out.assign((operation_.size + 63) / 64, 0);
    if (moves_.empty()) return apply_by_bit(in, out);
    const size_t n_words = out.size();
    scratch.resize(n_words);
    for (const auto& [flip, mask] : moves_) {
      for (size_t word = 0; word < n_words; ++word) scratch[word] = in[word] & mask[word];
      for (int bit = 0; bit < 6; ++bit) {
        if (!(flip >> bit & 1)) continue;
        const int distance = 1 << bit;
        const uint64_t low = UINT64_MAX / ((uint64_t(1) << distance) + 1);
        for (uint64_t& word : scratch) word = (word & low) << distance | (word >> distance & low);
      }
      for (size_t word = 0, across = flip / 64; word < n_words; ++word) out[word ^ across] |= scratch[word];
    }
  }

 private:
  void apply_by_bit(Words in, Set& out) const {
    for (const auto& entry : operation_.entries) {
      operation_.for_each_offset([&](uint32_t to, uint32_t from) {
        if (in[(entry.from + from) / 64] >> ((entry.from + from) % 64) & 1) insert(out, entry.to + to);
      });
    }
  }

  const Operation& operation_;
  std::map<uint32_t, Set> moves_;  // the strings in the mask go to index ^ flip
};

// A stage on sets. It remembers each set's successors, because layers repeat.
class SetStage {
 public:
  static constexpr uint32_t kUnknown = UINT32_MAX, kEmpty = UINT32_MAX - 1;

  SetStage(const Sweep& sweep, std::span<const Step> steps) : cost_(sweep.products(steps) / 16) {
    for (Side side : {kCommuting, kAnticommuting}) splits_.emplace_back(sweep.operation(steps[0]), side);
    for (const Step& step : steps.subspan(1)) rest_.emplace_back(sweep.operation(step), kWhole);
  }

  const std::array<uint32_t, 2>& successors(uint32_t set) const { return successors_[set]; }
  double bytes() const { return 8.0 * successors_.size(); }

  // Finds the successors of those `sets` that are new here. `check` is told the work done.
  void explore(const std::vector<uint32_t>& sets, Catalogue& catalogue, Team& team,
               const std::function<void(double)>& check) {
    successors_.resize(catalogue.size(), {kUnknown, kUnknown});
    std::vector<uint32_t> unknown;
    std::ranges::copy_if(sets, back_inserter(unknown),
                         [&](uint32_t set) { return successors_[set][0] == kUnknown; });
    const size_t chunk = rows_per_task(cost_), batch = 32 * chunk;
    std::vector<Found> found(2 * std::min(batch, unknown.size()));
    for (size_t start = 0; start < unknown.size(); start += batch) {
      const size_t count = 2 * std::min(batch, unknown.size() - start);
      team.for_each((count + chunk - 1) / chunk, [&](int64_t task) {
        Set next, scratch;
        for (size_t index = task * chunk; index < std::min(count, (task + 1) * chunk); ++index) {
          find(catalogue[unknown[start + index / 2]], index % 2, found[index], next, scratch);
        }
      });
      for (size_t index = 0; index < count; ++index) {
        const auto& [set, hash] = found[index];
        successors_[unknown[start + index / 2]][index % 2] = hash ? catalogue.number(set, *hash) : kEmpty;
      }
      check(count * cost_);
    }
  }

 private:
  struct Found {
    Set set;
    std::optional<size_t> hash;  // none if the set is empty
  };

  void find(Words from, int side, Found& found, Set& next, Set& scratch) const {
    const auto occupied = [&] { return std::ranges::any_of(found.set, std::identity()); };
    found.hash.reset();
    splits_[side].apply(from, found.set, scratch);
    if (!occupied()) return;
    for (const SetMap& map : rest_) {
      map.apply(found.set, next, scratch);
      found.set.swap(next);
    }
    if (occupied()) found.hash = Catalogue::hash(found.set);
  }

  double cost_;  // of one set, as if in products
  std::vector<SetMap> splits_, rest_;
  std::vector<std::array<uint32_t, 2>> successors_;
};

inline std::vector<int32_t> signature(std::span<const Step> stage) {
  std::vector<int32_t> operations;
  for (const Step& step : stage) operations.push_back(step.operation);
  return operations;
}

// Takes paths[i] harmonics in sets[i] through the stages, and returns how many are left.
inline Tally count_by_sets(const Sweep& sweep, std::span<const std::span<const Step>> stages,
                           const std::vector<Set>& sets, Tally paths, Budget budget, Team& team) {
  Catalogue catalogue;
  std::vector<uint32_t> frontier;
  std::vector<Edge> edges;
  for (const Set& set : sets) {
    edges.push_back({uint32_t(edges.size()), catalogue.number(set, Catalogue::hash(set)), 1});
  }

  // Follows the edges, which lead to numbers in the catalogue, to a frontier with each set once.
  std::vector<uint32_t> place;
  const auto advance = [&] {
    frontier.clear();
    place.resize(catalogue.size());
    for (Edge& edge : edges) {
      uint32_t& at = place[edge.to];
      if (at >= frontier.size() || frontier[at] != edge.to) at = frontier.size(), frontier.push_back(edge.to);
      edge.to = at;
    }
    paths = flow(paths, edges, frontier.size());
    edges.clear();
  };
  advance();

  std::map<std::vector<int32_t>, size_t> uses_left;
  for (auto steps : stages) ++uses_left[signature(steps)];
  std::map<std::vector<int32_t>, SetStage> known;
  double work = 0;
  const auto check = [&](double more_work) {
    team.checkpoint();
    double bytes = catalogue.bytes() + 2 * paths.bytes();
    for (const auto& [_, stage] : known) bytes += stage.bytes();
    budget.check(bytes, work += more_work);
  };
  for (auto steps : stages) {
    const auto kind = signature(steps);
    budget.check(2 * sweep.products(steps), 0);  // for its masks
    SetStage& stage = known.try_emplace(kind, sweep, steps).first->second;
    stage.explore(frontier, catalogue, team, check);
    for (uint32_t index = 0; index < frontier.size(); ++index) {
      for (Side side : {kCommuting, kAnticommuting}) {
        const uint32_t next = stage.successors(frontier[index])[side];
        if (next != SetStage::kEmpty) edges.push_back({index, next, kPathsPerSide[side]});
      }
    }
    advance();
    if (--uses_left[kind] == 0) known.erase(kind);
    check(paths.bytes() * kWorkPerByte);

    // Stages that repeat will meet about as many sets again, and each adds up to log2(3) bits to a tally.
    double repeats = 0;
    for (const auto& [repeated, _] : known) repeats += uses_left[repeated];
    budget.check(0, work + repeats * (paths.bytes() + frontier.size() * repeats * 1.5 / 16) * kWorkPerByte);
  }
  for (uint32_t index = 0; index < frontier.size(); ++index) edges.push_back({index, 0, 1});
  return flow(paths, edges, 1);
}

}  // namespace cqnn::fourier
