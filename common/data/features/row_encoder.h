// Turns raw rows into packed ones (row_layout.h), as an encoding says.
// Training, evaluation and prediction all go through it, so a model sees the
// same floats for the same row wherever it runs.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/column_packer.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/label_encoder.h"
#include "common/data/features/row_layout.h"
#include "common/data/features/unseen_values.h"
#include "common/data/images/image_loader.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Has a packer for each column, and one for the labels. A cell that cannot be
// encoded is InvalidArgument, with its file, row and column. The encoding and
// `vectors` must outlive it. Not thread-safe.
class RowEncoder {
 public:
  // `weights` is empty, or has for each output the column of its rows' weights
  // or "". `vectors` is as in PackOptions.
  explicit RowEncoder(const v1::Encoding& encoding,
                      std::vector<std::string> weights = {},
                      TextVectors* vectors = nullptr);

  const RowLayout& layout() const { return layout_; }
  // From now on it neither reads nor writes the columns of other inputs than
  // these, which are in order, and
  // FeatureColumns() below stands for the rest.
  void KeepInputs(absl::Span<const int> inputs);
  // The FeatureColumns(), and then the columns of the weights.
  std::vector<std::string> Columns() const;

  // Writes the features of rows[i] to packed[i]. The batch has column j of
  // FeatureColumns() at columns[j], or at j if `columns` is empty.
  absl::Status PackFeatures(Batch& batch, Rows rows,
                            absl::Span<float* const> packed,
                            absl::Span<const int> columns = {},
                            const Interrupted& interrupted = NeverInterrupted);

  // Packs whole rows, from `values` that start with Columns() and `labels` that
  // start with LabelColumns(). For each row that has some output's labels, in
  // order, it asks destination(row) where that goes, and skips it on null.
  absl::Status PackLabelled(Batch& values, Batch& labels,
                            absl::FunctionRef<float*(int)> destination,
                            const Interrupted& interrupted = NeverInterrupted);
  // Writes row i to packed[i], with NaN for the outputs whose labels it lacks.
  absl::Status PackEveryRow(Batch& values, Batch& labels,
                            absl::Span<float* const> packed);

  // The packer of an input whose text has tags, and where a packed row has that
  // text. It lasts until KeepInputs().
  std::pair<const WordPacker*, int64_t> WordsOf(int input) const;

  // The values so far that the encoding does not know.
  const UnseenValues& unseen() const { return unseen_; }
  std::vector<std::string> UnseenCategories() const {
    return unseen_.Notes(encoding_);
  }
  // Returns them, and starts again from none.
  UnseenValues TakeUnseen() { return std::exchange(unseen_, {}); }
  // Adds those of an encoder that was given other rows of the same input.
  void AddUnseen(const RowEncoder& other) {
    unseen_.Merge(other.unseen_.counts());
  }

  // For rows that the encoding was not fitted to: from now on, refuses the
  // numbers that CheckOutliers() does.
  void CheckAgainstTraining() { options_.checks_outliers = true; }

  // See PackOptions.
  void CheckReads(const BlockChecks* checks) { options_.checks = checks; }
  void DecodeImagesOn(int threads) { options_.threads = threads; }
  void AugmentIf(std::function<bool(int)> is_augmented) {
    options_.is_augmented = std::move(is_augmented);
  }

  // The images, by their places in Columns(). A batch must go through an
  // ImageLoader for these before it is packed.
  std::vector<ImageLoader::Column> ImageColumns() const;
  // Adds the rows that such a loader has left out to unseen().
  void CountBroken(const ImageLoader& loader);

  // For the first pass. From now on it counts the ids of the columns whose
  // vocabulary it lacks and, with `new_values`, the values by which the
  // encoding could grow.
  void CountValues(bool new_values, std::string scratch_folder) {
    options_.counts_new_values = new_values;
    options_.scratch_folder = std::move(scratch_folder);
  }
  // Saves those counts, for each column's ColumnGrowth or FindUnseen().
  void SaveNewValues(v1::ScanResult& result) const;

 private:
  struct Column {
    int index = 0;  // As in ColumnEncoding.
    std::unique_ptr<ColumnPacker> packer;
    // Its part of FeatureColumns().
    int first_source = 0;
    int sources = 0;
    // What a loss that reconstructs it asks of its values.
    v1::Label::Range range = v1::Label::RANGE_ANY;
    int input = 0;

    // Null unless its words have tags.
    const WordPacker* words() const {
      return dynamic_cast<const WordPacker*>(packer.get());
    }
  };

  // Null for a column of another kind.
  const v1::Image* ImageOf(const Column& column) const;
  // Writes the labels and weights of row i to packed[i], unless that is null.
  absl::Status PackTargets(Batch& values, Batch& labels, const Labels& read,
                           absl::Span<float* const> packed) const;
  // As PackFeatures(). Those of `labelled` rows must be in their Column::range.
  absl::Status PackColumns(Batch& batch, Rows rows,
                           absl::Span<float* const> packed,
                           absl::Span<const int> columns,
                           const Interrupted& interrupted, bool labelled);

  const v1::Encoding& encoding_;
  const std::vector<std::string> weights_;
  const RowLayout layout_;
  const LabelEncoder labels_;
  std::vector<Column> columns_;
  std::vector<std::string> sources_;  // The FeatureColumns().
  // 0, 1, 2, ... for each of FeatureColumns().
  std::vector<int> sources_in_order_;
  PackOptions options_;
  UnseenValues unseen_;
};

}  // namespace lockstep
