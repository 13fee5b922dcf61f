// The bookkeeping of counting paths: who is where, and how many they are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "numbers.h"

namespace cqnn::fourier {

using Words = std::span<const uint64_t>;

// A column of non-negative integers of any size, with their least significant words first.
class Tally {
 public:
  static Tally one() { return Tally(1, {1}); }

  // `size` zeros, wide enough to hold any sum of this tally's integers with small factors.
  Tally sums(size_t size) const {
    bool full = false;
    for (size_t top = width_ - 1; top < words_.size(); top += width_) full |= words_[top] != 0;
    return Tally(width_ + full, std::vector<uint64_t>(size * (width_ + full)));
  }

  Words operator[](size_t index) const { return {&words_[index * width_], width_}; }
  double bytes() const { return 8.0 * words_.size(); }

  void add(size_t index, Words amount, uint64_t factor) {
    uint64_t* sum = &words_[index * width_];
    Wide carry = 0;
    for (size_t word = 0; word < width_; ++word, carry >>= 64) {
      carry += sum[word];
      if (word < amount.size()) carry += Wide(amount[word]) * factor;
      sum[word] = uint64_t(carry);
    }
  }

 private:
  Tally(size_t width, std::vector<uint64_t> words) : width_(width), words_(std::move(words)) {}

  size_t width_;
  std::vector<uint64_t> words_;
};

// `factor` paths lead from one state to another.
struct Edge {
  uint32_t from, to, factor;
};

inline Tally flow(const Tally& paths, const std::vector<Edge>& edges, size_t n_states) {
  Tally next = paths.sums(n_states);
  for (const Edge& edge : edges) next.add(edge.to, paths[edge.from], edge.factor);
  return next;
}

// Numbers the distinct runs of words that it is shown, from 0.
class Catalogue {
 public:
  static size_t hash(Words words) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
  }

  uint32_t number(Words words, size_t hash) {
    if (2 * size() >= table_.size()) grow();
    Slot* slot =
        probe(uint32_t(hash), [&](uint32_t number) { return std::ranges::equal(items_[number], words); });
    if (slot->number == kVacant) {
      *slot = {uint32_t(hash), uint32_t(size())};
      items_.emplace_back(words.begin(), words.end());
      bytes_ += words.size_bytes() + kOverhead;
    }
    return slot->number;
  }

  Words operator[](uint32_t number) const { return items_[number]; }
  size_t size() const { return items_.size(); }
  double bytes() const { return bytes_; }

 private:
  static constexpr uint32_t kVacant = UINT32_MAX;
  static constexpr size_t kOverhead = 72;  // the vector, its allocation and its slots

  struct Slot {
    uint32_t hash, number = kVacant;
  };

  template <class Matches>
  Slot* probe(uint32_t hash, Matches&& matches) {
    for (size_t index = hash;; ++index) {
      Slot& slot = table_[index & (table_.size() - 1)];
      if (slot.number == kVacant || (slot.hash == hash && matches(slot.number))) return &slot;
    }
  }

  void grow() {
    for (Slot slot : std::exchange(table_, std::vector<Slot>(std::max<size_t>(16, 2 * table_.size())))) {
      if (slot.number != kVacant) *probe(slot.hash, [](uint32_t) { return false; }) = slot;
    }
  }

  std::vector<Slot> table_;
  std::deque<std::vector<uint64_t>> items_;
  double bytes_ = 0;
};

}  // namespace cqnn::fourier
