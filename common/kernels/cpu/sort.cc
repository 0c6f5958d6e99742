#include "common/kernels/cpu/sort.h"

#include "hwy/contrib/sort/vqsort.h"

namespace lockstep {

void SortKeys(absl::Span<uint64_t> keys) {
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
}

}  // namespace lockstep
