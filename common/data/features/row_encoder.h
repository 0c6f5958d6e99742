#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"
#include "common/data/features/labels.h"
#include "common/data/features/row_layout.h"
#include "common/data/features/texts.h"
#include "common/data/statistics/value_counts.h"
#include "common/data/tokenizers/vocabulary.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Those of the features, and then those of the text.
std::vector<std::string> FeatureColumns(const v1::Encoding& encoding);

// The `rows`' weights, which must all be there and not be negative.
absl::StatusOr<absl::Span<const double>> ReadWeights(Batch& batch, int column,
                                                     Rows rows);

std::string UnseenNote(const v1::Feature& feature,
                       const v1::ValueCount& unseen);

// Turns raw rows into packed ones. Training, evaluation and prediction all go
// through it. The encoding must outlive it. Not thread-safe.
class RowEncoder {
 public:
  // `weight` is a column, or empty. Without `vectors`, the place of an
  // encoder's
  // vector is left as it is.
  explicit RowEncoder(const v1::Encoding& encoding, std::string weight = "",
                      TextVectors* vectors = nullptr);

  const RowLayout& layout() const { return layout_; }
  // The FeatureColumns(), and then the weight.
  std::vector<std::string> Columns() const;

  // Writes the features of rows[i] to packed[i]. Feature j is the batch's
  // column columns[j], or column j if `columns` is empty.
  absl::Status PackFeatures(Batch& batch, Rows rows,
                            absl::Span<float* const> packed,
                            absl::Span<const int> columns = {},
                            const Interrupted& interrupted = NeverInterrupted);

  // For a batch that starts with Columns(). Asks `place` where each labelled
  // row goes, in order, and passes over it on null.
  absl::Status PackLabelled(Batch& values, Batch& labels,
                            absl::FunctionRef<float*()> place,
                            const Interrupted& interrupted = NeverInterrupted);
  // Writes row i to packed[i], with NaN for its labels unless it has them all.
  absl::Status PackEveryRow(Batch& values, Batch& labels,
                            absl::Span<float* const> packed);

  std::optional<int> ClassOf(std::string_view name) const;

  // For each feature: the rows whose category had no slot, and the first such.
  const std::vector<v1::ValueCount>& unseen() const { return unseen_; }
  // An UnseenNote for each that has any.
  std::vector<std::string> UnseenCategories() const;
  // Counts those of an encoder that was given other rows of the same input.
  void AddUnseen(const RowEncoder& other);

  // For rows that the encoding was not fitted to: refuses a code for a gap, or
  // a percentage, that lies far outside the training rows' values.
  void CheckAgainstTraining() { checks_numbers_ = true; }

  // From now on, counts each of those values by itself, and every word.
  void CountNewValues() { new_values_.resize(unseen_.size() + 1); }
  // Adds them to the result's `sums` and `words`.
  void ReportNewValues(v1::ScanResult& result) const;

 private:
  absl::Status PackText(Batch& batch, Rows rows,
                        absl::Span<float* const> packed,
                        absl::Span<const int> columns,
                        const Interrupted& interrupted);
  // Writes the labels and the weight of read.rows[kept[i]], which is rows[i].
  absl::Status PackLabels(Batch& values, Batch& labels, const Labels& read,
                          absl::Span<const int> kept, Rows rows,
                          absl::Span<float* const> packed) const;
  int SlotOf(int feature, const Cell& cell, bool typed);
  absl::StatusOr<Labels> ReadOwnLabels(Batch& labels) const;
  absl::Status UnknownLabelError(const std::string& place,
                                 std::string_view name) const;

  const v1::Encoding& encoding_;
  const std::string weight_;
  const RowLayout layout_;
  const Vocabulary vocabulary_;
  TextVectors* const vectors_;
  std::vector<CategoryIndex> categories_;  // For each feature.
  CategoryIndex classes_;

  bool checks_numbers_ = false;
  std::vector<v1::ValueCount> unseen_;
  // Empty, or one for each feature and a last one that shows that it counts.
  std::vector<ValueCounts> new_values_;
  WordCounts words_;
};

}  // namespace lockstep
