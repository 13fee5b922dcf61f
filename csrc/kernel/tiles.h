// Visiting a wide state, in which one sample's amplitudes are spread over the lanes.
//
// No op of a stage pairs two lanes or two tiles. A gathered tile therefore looks like a small state with one
// sample in each lane, and the same loops run on it, with only the ops' signs depending on tile and lane.
#pragma once

#include "passes.h"

namespace cqnn {
namespace {

// A state, and what a stage does with it.
struct Access {
  Word* words;
  bool read, write;
};

// The threads for one sample: the whole team, or just the caller if the others have samples of their own.
struct SampleThreads {
  Team& team;
  bool shared;

  template <class Task>
  void for_each(int64_t count, Task task) const {
    if (shared) return team.for_each(count, task);
    for (int64_t index = 0; index < count; ++index) task(index);
  }
};

// Two vectors that are walked together start this many words apart from a cache conflict.
constexpr int kStagger = 1344 / sizeof(Word);

template <bool kGather>
void move_tile(const Stage& stage, uint64_t index, Word* state, Word* tile) {
  uint64_t steps[32] = {}, step = 0;
  for (size_t bit = 0; bit < stage.inner.size(); ++bit) steps[bit] = step ^= stage.inner[bit];
  // The words are scattered, so the processor cannot foresee them.
  constexpr uint32_t kAhead = 4096 / sizeof(Word);
  const uint32_t size = 1u << stage.inner.size();
  uint64_t ahead = index;
  for (uint32_t i = 1; i <= std::min(kAhead, size); ++i) ahead ^= steps[__builtin_ctz(i)];
  for (uint32_t i = 0; i < size; index ^= steps[__builtin_ctz(++i)]) {
    __builtin_prefetch(state + ahead / kLanes, !kGather);
    ahead ^= steps[__builtin_ctz(i + kAhead + 1)];
    if constexpr (kGather) {
      tile[i] = swapped_lanes(state[index / kLanes], index);
    } else {
      state[index / kLanes] = swapped_lanes(tile[i], index);
    }
  }
}

inline Word oriented(Word word, uint64_t phase, uint64_t tile_start) {
  Bits signs;
  std::memcpy(&signs, kSigns[__builtin_parityll(phase & tile_start) << 3 | phase % kLanes].data(),
              sizeof signs);
  return flipped(word, signs);
}

void clear_together(const SampleThreads& threads, Word* words, int64_t count) {
  constexpr int64_t kPiece = (1 << 21) / sizeof(Word);
  threads.for_each((count + kPiece - 1) / kPiece, [&](int64_t piece) {
    threads.team.checkpoint();
    clear(words + piece * kPiece, std::min(kPiece, count - piece * kPiece));
  });
}

// Runs body(vectors, inputs, results, one copy) on every tile of every copy, and returns what it gives for
// the first. `inputs` and `results` have a word for each op, or are null; the sample's own number is in lane
// 0.
template <size_t N, class Body>
Word for_each_tile(const SampleThreads& threads, const Stage& stage, Copies copies,
                   const Access (&accesses)[N], const Word* inputs, Word* results, Body body) {
  const int64_t n_ops = stage.ops.size(), tile_size = int64_t(1) << stage.inner.size();
  const int64_t n_tiles = int64_t(1) << stage.outer.size(), n_chunks = std::min<int64_t>(n_tiles, 256);
  std::vector<double> partial(results ? n_chunks * n_ops : 0);
  Word first{};
  threads.for_each(n_chunks, [&](int64_t chunk) {
    const Scratch scratch((N * (tile_size + kStagger) + 2 * n_ops) * sizeof(Word));
    Word *tile_inputs = scratch.as<Word>(), *tile_results = tile_inputs + n_ops;
    // A vector that comes twice has one tile.
    const auto repeats = [&](size_t v) { return v && accesses[v].words == accesses[0].words; };
    std::array<Word*, N> tiles;
    for (size_t v = 0; v < N; ++v)
      tiles[v] = tile_results + n_ops + (repeats(v) ? 0 : v * (tile_size + kStagger));
    for (int64_t tile = chunk * (n_tiles / n_chunks); tile < (chunk + 1) * (n_tiles / n_chunks); ++tile) {
      threads.team.checkpoint();
      uint64_t start = 0;
      for (size_t bit = 0; bit < stage.outer.size(); ++bit) start ^= (tile >> bit & 1) * stage.outer[bit];
      for (int64_t k = 0; inputs && k < n_ops; ++k) {
        tile_inputs[k] = oriented(broadcast(inputs[k][0]), stage.outer_phases[k], start);
      }
      for (int copy = 0; copy < copies.count; ++copy) {
        const int64_t offset = copy * copies.stride;
        for (size_t v = 0; v < N; ++v) {
          if (accesses[v].read && !repeats(v))
            move_tile<true>(stage, start, accesses[v].words + offset, tiles[v]);
        }
        const Word returned = body(tiles, tile_inputs, tile_results, Copies{});
        if (tile == 0) first = returned;
        for (size_t v = 0; v < N; ++v) {
          if (accesses[v].write) move_tile<false>(stage, start, accesses[v].words + offset, tiles[v]);
        }
        for (int64_t k = 0; results && k < n_ops; ++k) {
          partial[chunk * n_ops + k] += sum_of_lanes(oriented(tile_results[k], stage.outer_phases[k], start));
        }
      }
    }
  });
  for (int64_t k = 0; results && k < n_ops; ++k) {
    double total = 0;
    for (int64_t chunk = 0; chunk < n_chunks; ++chunk) total += partial[chunk * n_ops + k];
    results[k] = Word{total};
  }
  return first;
}

}  // namespace
}  // namespace cqnn
