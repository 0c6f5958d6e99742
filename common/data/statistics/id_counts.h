// Counts the training rows that have each id, from which a vocabulary follows.
// Its memory is bounded: what does not fit goes to disk as sorted runs
// (id_runs.h), which are merged in tiers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/shared_span.h"
#include "common/data/statistics/id_runs.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Its errors are those of a ScratchFile in `folder`. Not thread-safe.
class IdCounts {
 public:
  // It holds up to about `held_bytes` of ids in memory.
  explicit IdCounts(std::string folder, int64_t held_bytes = 24 << 20)
      : folder_(std::move(folder)), held_limit_(held_bytes) {}

  // The ids of one row. One that it repeats counts once.
  absl::Status AddRow(absl::Span<const std::string_view> ids);
  void Save(v1::ColumnSums& sums) const;

  // Adds the saved counts of the ids that are `wanted`, or of all.
  absl::Status Merge(const v1::ColumnSums& sums,
                     absl::FunctionRef<bool(std::string_view)> wanted);
  absl::Status Merge(const v1::ColumnSums& sums);

  // Visits the ids in the order of their bytes.
  absl::Status ForEach(IdVisitor visit) const;
  // The same for saved counts.
  static absl::Status ForEachIn(const v1::ColumnSums& sums, IdVisitor visit);

 private:
  struct Count {
    int64_t rows = 0;
    int64_t last_row = 0;
  };

  std::string HeldAsRun() const;
  // Stores what `write` visits as a run of that tier.
  absl::Status AddRun(size_t tier,
                      absl::FunctionRef<absl::Status(IdVisitor)> write);

  std::string folder_;
  int64_t held_limit_;
  absl::flat_hash_map<std::string, Count> held_;
  int64_t held_bytes_ = 0;
  int64_t rows_ = 0;
  // A run of one tier is a merger of several of the tier before.
  std::vector<std::vector<SharedBytes>> tiers_;
};

}  // namespace lockstep
