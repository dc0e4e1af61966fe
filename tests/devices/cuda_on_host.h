// Enough of CUDA for g++ to build what cupyx.jit generates, and a loop that stands in for a grid.

#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <tuple>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#define CUPY_JIT_MODE
#define __device__ inline
#define __global__ inline
#define __host__
#define __forceinline__
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define CUDART_INF_F INFINITY

using std::abs, std::exp, std::floor, std::isnan, std::log, std::max, std::min, std::sqrt;

struct dim3 {
  unsigned x, y, z;
};
static dim3 gridDim, blockDim, blockIdx, threadIdx;

// Integers only: a float sum would depend on the order of the threads.
template <class T>
std::enable_if_t<std::is_integral_v<T>, T> atomicAdd(T* target, T value) {
  T old = *target;
  *target += value;
  return old;
}

template <class T>
T atomicMax(T* target, T value) {
  T old = *target;
  *target = max(old, value);
  return old;
}

template <class T>
T atomicMin(T* target, T value) {
  T old = *target;
  *target = min(old, value);
  return old;
}

struct Outcome {
  long long bytes;  // of array elements read or written
  char fault[120];
};
static Outcome outcome;

#ifdef __SANITIZE_ADDRESS__
#include <cupy/carray.cuh>
#else
#define CArray UncheckedCArray
#include <cupy/carray.cuh>
#undef CArray

// Checks each axis. A sanitiser cannot see an index that runs on into the next row.
template <class T, int axes, bool contiguous, bool narrow>
struct CArray : UncheckedCArray<T, axes, contiguous, narrow> {
  using Unchecked = UncheckedCArray<T, axes, contiguous, narrow>;

  T& operator[](ptrdiff_t index) {
    check(index);
    return Unchecked::operator[](index);
  }

  template <class Indices>
  T& _indexing(const Indices& indices) {
    std::apply([this](auto... index) { check(index...); }, indices);
    return Unchecked::_indexing(indices);
  }

  template <class... Index>
  void check(Index... indices) const {
    int axis = 0;
    (check_axis(axis++, indices), ...);
    outcome.bytes += sizeof(T);
  }

  void check_axis(int axis, ptrdiff_t index) const {
    if (size_t(index) >= size_t(this->shape()[axis])) refuse(axis, index, this->shape()[axis]);
  }

  [[noreturn, gnu::noinline]] static void refuse(int axis, ptrdiff_t index, ptrdiff_t size) {
    snprintf(outcome.fault, sizeof outcome.fault,
             "index %td is outside axis %d of size %td, in block %u, thread %u", index, axis, size,
             blockIdx.x, threadIdx.x);
    throw outcome;
  }
};
#endif

template <class... Parameter, size_t... i>
void call(void (*kernel)(Parameter...), void** arguments, std::index_sequence<i...>) {
  kernel(*static_cast<Parameter*>(arguments[i])...);
}

template <class Body>
void for_each(dim3& index, dim3 size, bool reverse, Body body) {
  for (unsigned z = 0; z < size.z; z++)
    for (unsigned y = 0; y < size.y; y++)
      for (unsigned x = 0; x < size.x; x++) {
        index = reverse ? dim3{size.x - 1 - x, size.y - 1 - y, size.z - 1 - z} : dim3{x, y, z};
        body();
      }
}

template <class... Parameter>
Outcome run_grid(void (*kernel)(Parameter...), const dim3* sizes, bool reverse, void** arguments) {
  gridDim = sizes[0], blockDim = sizes[1], outcome = {};
#ifdef __SSE__
  unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | 0x8040);  // CuPy compiles with -ftz=true: denormals are zero
#endif
  try {
    for_each(blockIdx, gridDim, reverse, [&] {
      for_each(threadIdx, blockDim, reverse,
               [&] { call(kernel, arguments, std::index_sequence_for<Parameter...>()); });
    });
  } catch (const Outcome&) {
  }
#ifdef __SSE__
  _mm_setcsr(saved);
#endif
  return outcome;
}
