// Library handles take milliseconds to make and serve one thread at a time, so they are pooled.

#ifndef PLUGINS_GPU_HANDLE_POOL_H_
#define PLUGINS_GPU_HANDLE_POOL_H_

#include <map>
#include <mutex>
#include <vector>

#include "plugins/runtime/vendor.h"

namespace jaxlib_kernels {

// A handle on loan for as long as this object lives. A handle owns device memory that its enqueued
// work still uses, so it stays with the stream that `Library::Create(stream)` made it for.
template <typename Library>
class Borrowed {
 public:
  using Handle = typename Library::Handle;
  using Stream = jaxlib_builder::gpu::Stream;

  explicit Borrowed(Stream stream) : stream_(stream), handle_(Take(stream)) {}
  Borrowed(const Borrowed&) = delete;

  ~Borrowed() {
    const std::lock_guard lock(pool().mutex);
    pool().idle[stream_].push_back(handle_);
  }

  operator Handle() const { return handle_; }

 private:
  struct Pool {
    std::mutex mutex;
    std::map<Stream, std::vector<Handle>> idle;
  };

  // Never destroyed: at exit the driver may already be gone.
  static Pool& pool() {
    static Pool& pool = *new Pool;
    return pool;
  }

  static Handle Take(Stream stream) {
    if (const std::lock_guard lock(pool().mutex); !pool().idle[stream].empty()) {
      const Handle handle = pool().idle[stream].back();
      pool().idle[stream].pop_back();
      return handle;
    }
    return Library::Create(stream);
  }

  const Stream stream_;
  const Handle handle_;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_GPU_HANDLE_POOL_H_
