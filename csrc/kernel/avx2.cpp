#include "kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,bmi,popcnt")
#endif

namespace cqnn {
namespace {
using Word = double __attribute__((vector_size(32)));
inline Word square_root(Word word) { return _mm256_sqrt_pd(word); }
inline bool any_above(Word word, double limit) {
  return _mm256_movemask_pd(_mm256_cmp_pd(word, _mm256_set1_pd(limit), _CMP_NLE_UQ));
}
}  // namespace
}  // namespace cqnn

#include "jobs.h"

constinit const cqnn::Kernel cqnn::kAvx2 = {"avx2", kLanes, state_bytes, kept_bytes, run_job};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
