// Counting where nothing can cancel, so that only a harmonic's set of Pauli strings matters.
#pragma once

#include "../threads.h"
#include "sweep.h"
#include "tally.h"

namespace cqnn::fourier {

using Set = std::vector<uint64_t>;  // one bit for each string

inline Set empty_set(size_t size) { return Set((size + 63) / 64); }
inline void insert(Set& set, uint32_t index) { set[index / 64] |= uint64_t(1) << (index % 64); }

// Takes paths[i] harmonics in sets[i] through the stages, and returns how many are left.
Tally count_by_sets(const Sweep& sweep, std::span<const std::span<const Step>> stages,
                    const std::vector<Set>& sets, Tally paths, Budget budget, Team& team);

}  // namespace cqnn::fourier
