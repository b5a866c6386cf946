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
  if (work.run == 1) {
#pragma clang loop vectorize(assume_safety) interleave_count(4)
    for (std::int64_t i = begin; i < end; ++i) work.Encipher(i, work.key1[i], work.key2[i]);
    return;
  }
  for (std::int64_t key = begin / work.run; begin < end; ++key) {
    const std::int64_t stop = std::min(end, (key + 1) * work.run);
    const std::uint32_t key1 = work.key1[key], key2 = work.key2[key];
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
