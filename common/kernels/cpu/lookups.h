#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "common/kernels/cpu/thread_pool.h"
#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

// The kernels of an embedding. The backward pass costs the ids that a batch
// has, and not the table's entries times those.
class Lookups {
 public:
  explicit Lookups(ThreadPool& pool)
      : pool_(pool), partial_sums_(pool.threads()) {}

  void LookUp(const Lookup& lookup, int64_t rows, const float* table, float* y);
  void Backward(const LookupBackwardArgs& args);

 private:
  ThreadPool& pool_;
  // Both grow during the first step only.
  std::vector<std::pair<int64_t, int64_t>>
      uses_;  // An entry, and the id's place.
  std::vector<std::vector<float>> partial_sums_;  // For each thread.
};

}  // namespace lockstep::cpu
