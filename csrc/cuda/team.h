// The threads that share one sample: a team of 2^kTeamBits.
//
// A block is a warp with a lane for each of several small teams, or one team, or a part of one. Each block of
// a team has its own copy of the sample's values, and all share the states. Every thread of a block reaches
// every barrier, and sums are trees of a fixed shape, so results repeat from run to run.
#pragma once

namespace cqnn {
namespace {

constexpr int kWarp = 32, kBlock = 1 << kBlockBits, kTeam = 1 << kTeamBits;
constexpr int kBlockTeam = kTeam < kBlock ? kTeam : kBlock;  // a team's threads in one block
constexpr int kLanes = kBlock / kBlockTeam, kTeamBlocks = kTeam / kBlockTeam;

CQNN_INLINE int lane() { return threadIdx.x / kBlockTeam; }
CQNN_INLINE int rank_in_block() { return threadIdx.x % kBlockTeam; }
CQNN_INLINE int block_rank() { return blockIdx.x % kTeamBlocks; }
CQNN_INLINE uint32_t team_rank() { return block_rank() * kBlockTeam + rank_in_block(); }

CQNN_INLINE void block_barrier() {
  if constexpr (kBlockTeam > 1) __syncthreads();
}

// Lanes whose teams have barriers must branch alike.
CQNN_INLINE bool in_any_lane(bool found) {
  return kLanes > 1 && kBlockTeam > 1 ? __syncthreads_or(found) : found;
}

// Calls body(0), body(1), … on the team's threads in this block, after all earlier reads and before all later
// ones.
CQNN_INLINE void share(int count, auto body) {
  if (!count) return;
  block_barrier();
  for (int index = rank_in_block(); index < count; index += kBlockTeam) body(index);
  block_barrier();
}

// The same on the whole block, for work that no one lane owns.
CQNN_INLINE void share_across_lanes(int count, auto body) {
  __syncthreads();
  for (int index = threadIdx.x; index < count; index += kBlock) body(index);
  __syncthreads();
}

// Another lane's copy of a place among this lane's values.
CQNN_INLINE Word* in_lane(int other, Word* own) { return own + (other - lane()) * kValueWords; }

CQNN_INLINE void set_in_all_lanes(Word& place, Word value) {
  for (int other = 0; other < kLanes; ++other) *in_lane(other, &place) = value;
}

CQNN_INLINE void clear(Word* words, int count) {
  share(count, [&](int index) { words[index] = 0; });
}

// Adds up each of N parts over runs of kThreads threads, whose first thread writes the totals.
template <int kThreads, int N>
CQNN_INLINE void write_sums(Word (&parts)[N], Word* totals) {
  CQNN_UNROLL for (int distance = 1; distance < kThreads && distance < kWarp; distance *= 2) {
    CQNN_UNROLL for (Word& part : parts) part += __shfl_xor_sync(~0u, part, distance);
  }
  if constexpr (kThreads <= kWarp) {
    CQNN_UNROLL for (int k = 0; k < N; ++k) {
      if (threadIdx.x % kThreads == 0) totals[k] = parts[k];
    }
  } else {
    __shared__ Word of_warp[kThreads / kWarp][N];
    CQNN_UNROLL for (int k = 0; k < N; ++k) {
      if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp][k] = parts[k];
    }
    __syncthreads();
    if (threadIdx.x < N) {
      Word total = 0;
      CQNN_UNROLL for (const Word* part : of_warp) total += part[threadIdx.x];
      totals[threadIdx.x] = total;
    }
    __syncthreads();
  }
}

// What the blocks of one team have in common. Only a cooperative launch ensures that they all run at once.
struct Team {
  uint32_t* arrivals;
  Word* exchange;  // a row of kPlan.n_values for each block

  CQNN_INLINE void barrier() const {
    block_barrier();
    if constexpr (kTeamBlocks > 1) {
      if (threadIdx.x == 0) {
        __threadfence();
        const uint32_t round = atomicAdd(arrivals, 1) / kTeamBlocks;
        while (*(volatile uint32_t*)arrivals / kTeamBlocks == round) __nanosleep(20);
        __threadfence();
      }
      __syncthreads();
    }
  }

  // Turns each block's own sums into the whole team's.
  CQNN_INLINE void combine(Word* sums, int count) const {
    if constexpr (kTeamBlocks > 1) {
      share(count, [&](int k) { exchange[block_rank() * kPlan.n_values + k] = sums[k]; });
      barrier();
      share(count, [&](int k) {
        Word total = 0;
        for (int block = 0; block < kTeamBlocks; ++block) total += exchange[block * kPlan.n_values + k];
        sums[k] = total;
      });
    }
    barrier();
  }
};

}  // namespace
}  // namespace cqnn
