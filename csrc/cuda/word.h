// What csrc/core needs from a device, for one double per CUDA thread. NVRTC has no standard library.
#pragma once

#define CQNN_INLINE __forceinline__
#define CQNN_DEVICE_INLINE __forceinline__
#define CQNN_NOINLINE __noinline__
#define CQNN_INLINED __attribute__((always_inline))  // for lambdas
#define CQNN_UNROLL _Pragma("unroll")

namespace cqnn {

using int64_t = long long;
using uint64_t = unsigned long long;
using uint32_t = unsigned;
using Word = double;
using Bits = uint64_t;

// All of the plan's items of one type.
template <class T>
constexpr const T* pool();

// A run of a pool. Its place there is a number, so it can be a template argument.
template <class T>
struct List {
  struct Iterator {
    int index;

    constexpr const T& operator*() const { return pool<T>()[index]; }
    constexpr void operator++() { ++index; }
    constexpr bool operator!=(Iterator other) const { return index < other.index; }
  };

  int first, count;

  constexpr int size() const { return count; }
  constexpr Iterator begin() const { return {first}; }
  constexpr Iterator end() const { return {first + count}; }
  constexpr const T* data() const { return pool<T>() + first; }
  constexpr const T& operator[](int index) const { return pool<T>()[first + index]; }
};

CQNN_INLINE Bits bits_of(Word word) { return __double_as_longlong(word); }
CQNN_INLINE Word word_of(Bits bits) { return __longlong_as_double(bits); }
CQNN_INLINE Word broadcast(double value) { return value; }
CQNN_INLINE Word magnitude(Word word) { return fabs(word); }
CQNN_INLINE Word square_root(Word word) { return sqrt(word); }
CQNN_INLINE bool any_above(Word word, double limit) { return !(word <= limit); }

CQNN_INLINE uint64_t unknown(uint64_t number) { return number; }

// A sign bit if row & (8 + i) has odd parity. With a constant i this is one shift, which beats a bit count.
CQNN_INLINE Bits parity_sign(unsigned row, int i) {
  const uint32_t rows = 0x00ff0000 ^ (i & 1) * 0x55550000 ^ (i & 2) / 2 * 0x33330000 ^ i / 4 * 0x0f0f0000;
  return Bits(rows << row & 0x80000000) << 32;
}

// In registers most signs are constants, and a negation costs nothing.
CQNN_INLINE Word flipped(Word word, Bits sign) {
  return kInRegisters ? (sign ? -word : word) : word_of(bits_of(word) ^ sign);
}

__shared__ uint32_t* overflow_flag;

CQNN_INLINE void report_overflow() { *overflow_flag = 1; }

CQNN_NOINLINE Word wrapped(Word angle, double) {
  if (angle - angle != 0) report_overflow();
  return atan2(sin(angle), cos(angle));
}

}  // namespace cqnn
