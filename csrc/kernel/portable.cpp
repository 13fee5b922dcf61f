// SSE2 on x86-64 and NEON on Arm, which every such processor has.
#include "kernel.h"

namespace cqnn {
namespace {
using Word = double __attribute__((vector_size(16)));
inline Word square_root(Word word) { return Word{std::sqrt(word[0]), std::sqrt(word[1])}; }
inline bool any_above(Word word, double limit) { return !(word[0] <= limit && word[1] <= limit); }
}  // namespace
}  // namespace cqnn

#include "jobs.h"

constinit const cqnn::Kernel cqnn::kPortable = {"portable", kLanes, state_bytes, kept_bytes, run_job};
