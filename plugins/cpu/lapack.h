// The LAPACK routines that the kernels use, from SciPy or from oneMKL.

#ifndef PLUGINS_CPU_LAPACK_H_
#define PLUGINS_CPU_LAPACK_H_

#include <algorithm>
#include <cstdint>
#include <memory>

namespace jaxlib_kernels {

// Matrices are column-major, dense and not empty.
template <typename T>
struct Lapack {
  // The pivots count from zero.
  void (*getrf)(std::int64_t rows, std::int64_t columns, T* a, std::int32_t* pivots);
  // Leaves the eigenvectors in `a`. Returns whether it converged.
  bool (*syevd)(std::int64_t size, T* a, T* values);
};

template <typename T>
const Lapack<T>& Scipy();

// Returns MKL's routines, or null without MKL. Unless `threaded`, a call stays on its own thread.
template <typename T>
const Lapack<T>* Mkl(bool threaded);

// The members of a Lapack, made from Fortran routines whose integers are of type Int.

template <typename T, typename Int, const auto& routine>
void Getrf(std::int64_t rows, std::int64_t columns, T* a, std::int32_t* pivots) {
  Int m = rows, n = columns, info;  // A zero pivot is no failure: the factors are complete.
  const std::unique_ptr<Int[]> from_one(new Int[std::min(m, n)]);
  routine(&m, &n, a, &m, from_one.get(), &info);
  for (Int i = 0; i < std::min(m, n); ++i) pivots[i] = from_one[i] - 1;
}

template <typename T, typename Int, const auto& routine>
bool Syevd(std::int64_t size, T* a, T* values) {
  char with_vectors = 'V', lower = 'L';
  // The documented least sizes. From 32 rows on, that is room for the blocked algorithm too.
  Int n = size, work_size = 1 + 6 * n + 2 * n * n, index_size = 3 + 5 * n, info;
  const std::unique_ptr<T[]> work(new T[work_size]);
  const std::unique_ptr<Int[]> indices(new Int[index_size]);
  routine(&with_vectors, &lower, &n, a, &n, values, work.get(), &work_size, indices.get(),
          &index_size, &info);
  return info == 0;
}

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_LAPACK_H_
