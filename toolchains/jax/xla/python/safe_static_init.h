// Stands in for XLA's header of this name: a value that is made once, by code that may call Python.

#pragma once

#include <Python.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace xla {

template <typename T>
class SafeStatic {
 public:
  // Returns the value. The first call gets it from `make`, as a std::unique_ptr, and keeps it.
  template <typename Make>
  T& Get(Make make) {
    if (!value_) {
      // The thread that is making the value may need the GIL, so nobody waits for it with the GIL.
      PyThreadState* thread = PyEval_SaveThread();
      const std::lock_guard lock(mutex_);
      PyEval_RestoreThread(thread);
      if (!value_) value_ = make().release();
    }
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::atomic<T*> value_ = nullptr;
};

}  // namespace xla
