// Counts the training rows that have each id, from which a vocabulary follows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Not thread-safe.
class IdCounts {
 public:
  struct Entry {
    std::string_view id;
    int64_t rows = 0;
  };

  // The ids of one row. One that it repeats counts once.
  void AddRow(absl::Span<const std::string_view> ids);
  void Save(v1::ColumnSums& sums) const;
  absl::Status Merge(const v1::ColumnSums& sums);

  // Whether there are more ids, or more bytes of them, than the limits.
  bool overflows() const;
  // From common to rare, and then by their bytes. It points into this object.
  std::vector<Entry> Sorted() const;

 private:
  struct Count {
    int64_t rows = 0;
    int64_t last_row = 0;
  };

  Count& CountOf(std::string_view id);

  absl::flat_hash_map<std::string, Count> counts_;
  int64_t bytes_ = 0;
  int64_t rows_ = 0;
};

}  // namespace lockstep
