// Turns labels into floats: a class into its index, and a regression's number
// into its scaled value. A RowEncoder has one.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/cells/categories.h"
#include "common/data/columns/column_packer.h"
#include "common/data/features/labels.h"

namespace lockstep {

// The encoding must outlive it. Immutable, and so thread-safe.
class LabelEncoder {
 public:
  explicit LabelEncoder(const v1::Encoding& encoding);

  // The index of the class that a label names, in any spelling that it allows.
  std::optional<int> ClassOf(std::string_view name) const {
    return classes_.Find(name);
  }

  // Reads a batch that starts with the label columns.
  absl::StatusOr<Labels> Read(Batch& batch) const;

  // Writes the labels of labels.rows[kept[i]], which must be target.rows[i].
  // The target's batch is the one that was read, and its columns are not used.
  // Fails for a label that is no class. See CheckOutliers() for the flag.
  absl::Status Pack(const Labels& labels, absl::Span<const int> kept,
                    const PackTarget& target, bool checks_outliers) const;

 private:
  const v1::Encoding& encoding_;
  const int count_;  // The labels of a row.
  CategoryIndex classes_;
};

}  // namespace lockstep
