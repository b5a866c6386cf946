#include "plugins/cpu/workers.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

namespace jaxlib_kernels {
namespace {

constexpr double kShortestRange = 50'000;  // Nanoseconds: several times what waking a thread takes.
constexpr int kRangesPerThread = 8;        // So that a slow thread does not hold the others up.

// The caller takes ranges too, and waits only for those that have been started. A pool that is
// busy, even with calls like this one, therefore cannot deadlock it.
class Loop {
 public:
  Loop(std::int64_t count, std::int64_t step, const Workers::Body& body)
      : count_(count), step_(step), body_(body) {}

  void Work() {
    std::unique_lock lock(mutex_);
    while (next_ < count_ && !error_) {
      const std::int64_t begin = std::exchange(next_, next_ + step_);
      ++running_;
      lock.unlock();
      const std::exception_ptr error = Run(begin);
      lock.lock();
      if (error) error_ = error;
      if (--running_ == 0) idle_.notify_one();
    }
  }

  void Finish() {
    Work();
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return running_ == 0; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr Run(std::int64_t begin) const {
    try {
      body_(begin, std::min(begin + step_, count_));
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  const std::int64_t count_, step_;
  const Workers::Body& body_;  // Dangles after Finish returns, when no range is left to run.
  std::mutex mutex_;
  std::condition_variable idle_;
  std::int64_t next_ = 0, running_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void Workers::ForEachRange(std::int64_t count, double cost, const Body& body) const {
  const auto worthwhile = static_cast<std::int64_t>(std::min(cost / kShortestRange, 1.0) * count);
  const std::int64_t ranges = std::min(worthwhile, threads_ * kRangesPerThread);
  if (ranges <= 1 || threads_ <= 1) {
    if (count > 0) body(0, count);
    return;
  }
  const auto loop = std::make_shared<Loop>(count, (count - 1) / ranges + 1, body);
  for (std::int64_t helper = 1; helper < std::min(ranges, threads_); ++helper) {
    schedule_([loop] { loop->Work(); });
  }
  loop->Finish();
}

}  // namespace jaxlib_kernels
