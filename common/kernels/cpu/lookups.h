// The CPU's embedding kernels, as extra_kernels.h specifies them.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "common/kernels/cpu/thread_pool.h"
#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

// The backward pass sorts the batch's ids, so its time grows with their number
// and not with that times the table's size. `pool` must outlive it.
class Lookups {
 public:
  explicit Lookups(ThreadPool& pool)
      : pool_(pool), partial_sums_(pool.threads()) {}

  void LookUp(const Lookup& lookup, int64_t rows, const float* table, float* y);
  void Backward(const LookupBackwardArgs& args);

 private:
  ThreadPool& pool_;
  // Both grow during the first step only.
  // A use is an entry of the table, and where the batch has its id.
  std::vector<std::pair<int64_t, int64_t>> uses_;
  std::vector<std::vector<float>> partial_sums_;  // For each thread.
};

}  // namespace lockstep::cpu
