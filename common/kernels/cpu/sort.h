// Sorting on the host, with the CPU's widest vectors.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

void SortKeys(absl::Span<uint64_t> keys);

}  // namespace lockstep
