#include "kernel.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx2,fma,bmi,popcnt"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx2,fma,bmi,popcnt")
#endif

namespace cqnn {
namespace {
using Word = double __attribute__((vector_size(64)));
inline Word square_root(Word word) { return _mm512_maskz_sqrt_pd(0xff, word); }
inline bool any_above(Word word, double limit) {
  return _mm512_cmp_pd_mask(word, _mm512_set1_pd(limit), _CMP_NLE_UQ);
}
}  // namespace
}  // namespace cqnn

#include "jobs.h"

constinit const cqnn::Kernel cqnn::kAvx512 = {"avx512", kLanes, state_bytes, kept_bytes, run_job};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
