// The object with which a ColumnKind turns cells into floats. A RowEncoder has
// one for each column of its encoding.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/base/block_checks.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/text_vectors.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Cells of a batch, and the packed rows that their floats go to.
struct PackTarget {
  Batch& batch;
  // Where the batch has each of the ColumnKind::Sources().
  absl::Span<const int> columns;
  Rows rows;
  absl::Span<float* const> packed;  // One for each of `rows`.
  int64_t offset;                   // Of the column in a packed row.
  // What a loss that reconstructs its numbers asks of them, once scaled.
  v1::Label::Range range = v1::Label::RANGE_ANY;
  bool labelled = false;  // Whether the rows come with their labels.

  int column() const { return columns[0]; }
  // Where the floats of rows[i] go.
  float* At(size_t i) const { return packed[i] + offset; }
  // The cell of rows[i], for a message.
  std::string CellName(size_t i) const {
    return batch.Place(rows[i], column());
  }
};

struct PackOptions {
  // Without it, the floats of a pretrained encoder are left as they are.
  TextVectors* vectors = nullptr;
  // For rows that the encoding was not fitted to: see CheckOutliers().
  bool checks_outliers = false;
  // Whether to count values for SaveNewValues().
  bool counts_new_values = false;
  // Only in the first pass: where counts go that do not fit in memory.
  std::string scratch_folder;
  // If set, it is told of what is read from a mapped model file.
  const BlockChecks* checks = nullptr;
  // How many may decode images.
  int threads = 1;
  // If set, it says of a row of the batch whether training will augment it.
  std::function<bool(int)> is_augmented;
};

// Not thread-safe. The encoding must outlive it.
class ColumnPacker {
 public:
  virtual ~ColumnPacker() = default;

  // Writes the floats that ColumnKind::Layout() promises, or fails with the
  // cell that has none. Rows with a value that the encoding does not know are
  // counted in `unseen`, along with the first such value.
  virtual absl::Status Pack(const PackTarget& target,
                            const PackOptions& options,
                            const Interrupted& interrupted,
                            v1::Unseen& unseen) = 0;

  // Saves what the kind's ColumnGrowth needs. `result` already has an empty
  // entry in its `sums` for each column.
  virtual void SaveNewValues(v1::ScanResult& /*result*/) const {}
};

}  // namespace lockstep
