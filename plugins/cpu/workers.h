// Spreads a loop over the threads that XLA already has.

#ifndef PLUGINS_CPU_WORKERS_H_
#define PLUGINS_CPU_WORKERS_H_

#include <cstdint>
#include <functional>
#include <utility>

namespace jaxlib_kernels {

class Workers {
 public:
  using Task = std::function<void()>;
  using Body = std::function<void(std::int64_t begin, std::int64_t end)>;

  // Takes an xla::ffi::ThreadPool, whose header is too slow to compile for every user of this one.
  template <typename Pool>
  explicit Workers(Pool& pool)
      : threads_(pool.num_threads()),
        schedule_([&pool](Task task) { pool.Schedule(std::move(task)); }) {}

  std::int64_t threads() const { return threads_; }

  // Calls `body` on ranges that together are [0, count), and returns when all are done. `cost` is
  // roughly the nanoseconds that one index takes: a short loop stays on this thread.
  void ForEachRange(std::int64_t count, double cost, const Body& body) const;

 private:
  std::int64_t threads_;
  std::function<void(Task)> schedule_;
};

}  // namespace jaxlib_kernels

#endif  // PLUGINS_CPU_WORKERS_H_
