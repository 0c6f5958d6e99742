// Turns labels into floats: a class into its index, and a number into its
// scaled value. A RowEncoder has one.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/cells/categories.h"
#include "common/data/columns/word_packer.h"
#include "common/data/features/labels.h"
#include "common/data/features/network_ports.h"

namespace lockstep {

// Finds a class's index, from any spelling that the label allows. `version` is
// the encoding's.
CategoryIndex ClassIndexOf(const v1::Label& label, int version);

// Those of some rows of a batch that have somewhere to go.
struct PackedRows {
  // packed[i] is where the batch's row i goes, or null.
  static PackedRows Among(Rows rows, absl::Span<float* const> packed);

  std::vector<int> places;  // Among the rows that were given.
  std::vector<int> rows;
  std::vector<float*> packed;
};

// The encoding must outlive it. Immutable, and so thread-safe.
class LabelEncoder {
 public:
  explicit LabelEncoder(const v1::Encoding& encoding);

  // Reads a batch that starts with the LabelColumns().
  absl::StatusOr<Labels> Read(Batch& batch) const;

  // Writes the labels that were read from `batch`. Those of its row i go to
  // packed[i] from `offset` on, unless that is null, and are NaN for an output
  // that the row lacks. Fails for a label that is no class, or has another
  // shape. See CheckOutliers() for the flag.
  absl::Status Pack(Batch& batch, const Labels& labels,
                    absl::Span<float* const> packed, int64_t offset,
                    bool checks_outliers) const;
  // Pack() leaves the tags of words to this, since their places depend on the
  // tokens. It writes those for one `input`, whose text `words` has just packed
  // for the same rows, and counts the words that did not fit in `cut`. Fails
  // unless each word has one tag.
  absl::Status PackTags(const Batch& batch, const Labels& labels,
                        const PackedRows& rows, int64_t offset, int input,
                        const WordPacker& words, v1::Unseen& cut) const;

 private:
  const int version_;
  const std::vector<Target> targets_;
  std::vector<CategoryIndex> classes_;  // For each output.
};

}  // namespace lockstep
