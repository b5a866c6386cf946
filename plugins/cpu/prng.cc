#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "plugins/cpu/workers.h"
#include "plugins/kernels/threefry_ffi.h"
#include "plugins/runtime/registry.h"

namespace jaxlib_kernels {
namespace {

// XLA's results overlap nothing, but with six arrays the compiler would not check that itself.
void EncipherRange(const Threefry2x32 work, std::int64_t begin, std::int64_t end) {
  if (work.key1.run == 1 && work.key2.run == 1) {
    const std::uint32_t *const key1 = work.key1.first, *const key2 = work.key2.first;
#pragma clang loop vectorize(assume_safety) interleave_count(4)
    for (std::int64_t i = begin; i < end; ++i) work.Encipher(i, key1[i], key2[i]);
    return;
  }
  // Both runs span last axes of one shape, so the shorter divides the longer.
  const std::int64_t run = std::min(work.key1.run, work.key2.run);
  while (begin < end) {
    const std::int64_t stop = std::min(end, (begin / run + 1) * run);
    const std::uint32_t key1 = *work.key1[begin], key2 = *work.key2[begin];
#pragma clang loop vectorize(assume_safety) interleave_count(4)
    for (std::int64_t i = begin; i < stop; ++i) work.Encipher(i, key1, key2);
    begin = stop;
  }
}

// A large result is often fresh memory, and its page faults would take longer than the cipher.
void PreferHugePages(Words result) {
  constexpr std::uintptr_t kHugePage = 2 << 20;
  const auto start = reinterpret_cast<std::uintptr_t>(result.untyped_data());
  const std::uintptr_t begin = (start + kHugePage - 1) / kHugePage * kHugePage;
  const std::uintptr_t end = (start + result.size_bytes()) / kHugePage * kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

ffi::Error Threefry(ffi::ThreadPool pool, Words key1, Words key2, Words x1, Words x2,
                    ffi::Result<Words> y1, ffi::Result<Words> y2) {
  const Threefry2x32 work = DescribeThreefry(key1, key2, x1, x2, *y1, *y2);
  PreferHugePages(*y1);
  PreferHugePages(*y2);
  Workers(pool).ForEachRange(work.count, 3, [&](std::int64_t begin, std::int64_t end) {
    EncipherRange(work, begin, end);
  });
  return ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER("threefry2x32", "cpu", Threefry,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Arg<Words>()
                           .Ret<Words>()
                           .Ret<Words>());

}  // namespace
}  // namespace jaxlib_kernels
