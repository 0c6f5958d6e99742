// Reads and makes a v1::Vocabulary: the ids of a column in the order of their
// rows, with a hash table to find each. All of it is flat arrays, so a model
// file can be searched where it is mapped.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/block_checks.h"
#include "common/data/statistics/id_counts.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Ids are numbered from 1. No damage to the arrays can make it read outside
// them. The vocabulary must outlive it. Thread-safe.
class IdIndex {
 public:
  // One that is not attached counts as empty. `checks` is told of each read.
  explicit IdIndex(const v1::Vocabulary& vocabulary,
                   const BlockChecks* checks = nullptr);

  int64_t size() const { return ends_.size() / sizeof(uint32_t); }
  std::string_view At(int64_t number) const;
  // Returns 0 for an id that it lacks.
  int64_t Find(std::string_view id) const;

 private:
  uint32_t Read(std::string_view array, int64_t at) const;

  std::string_view ends_;
  std::string_view index_;
  std::string_view text_;
  const BlockChecks* checks_;
};

std::string VocabularyDigest(const v1::Vocabulary& vocabulary);

// What GrowVocabulary() did with the ids that were counted.
struct VocabularyGrowth {
  int64_t added = 0;
  int64_t added_once = 0;  // Those of them that only one row has.
  int64_t wanted = 0;      // Those that are in enough rows.
  int64_t left_out = 0;
  int64_t left_out_rows = 0;
  std::string commonest_left_out;
};

// Appends up to `room` of the ids that are in at least `min_rows`, from common
// to rare and then by their bytes. The vocabulary must not have any of them.
// Returns OutOfRange if it would pass its limits.
absl::StatusOr<VocabularyGrowth> GrowVocabulary(
    const IdCounts& counts, int64_t min_rows, v1::Vocabulary& vocabulary,
    int64_t room = std::numeric_limits<int64_t>::max());

}  // namespace lockstep
