#include "jaxlib/cpu/dense_kernels.h"

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "jaxlib/shared.h"

absl::Status CheckRank(int rank) {
  if (rank <= kLargestRank) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("rank %d is over %d", rank, kLargestRank));
}

int CountCall(int step) {
  static absl::Mutex mutex;
  static int calls = 0;
  CHECK_GT(step, 0) << "a count only rises";
  mutex.lock();
  const int count = calls += step;
  mutex.unlock();
  return count;
}
