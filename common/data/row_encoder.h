#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The number of floats that a feature, or a whole row, becomes.
int64_t EncodedWidth(const v1::Feature& feature);
int64_t EncodedWidth(const v1::Encoding& encoding);

// Turns raw rows into the network's inputs and targets. Training, evaluation
// and prediction all go through it. The encoding must outlive it.
class RowEncoder {
 public:
  explicit RowEncoder(const v1::Encoding& encoding);

  int64_t width() const { return width_; }
  std::vector<std::string> FeatureColumns() const;
  // The features, then the label.
  std::vector<std::string> LabelledColumns() const;

  // Writes row i to rows[i], unless that is null. Feature j is the batch's
  // column columns[j], or column j if `columns` is empty.
  absl::Status EncodeFeatures(Batch& batch, absl::Span<float* const> rows,
                              absl::Span<const int> columns = {});

  // A line for each column in which it met categories that training never saw.
  std::vector<std::string> UnseenCategories() const;

  // For a batch of LabelledColumns(). A row without a label gives NaN.
  absl::StatusOr<std::vector<float>> EncodeLabels(Batch& batch) const;

 private:
  using Slots = absl::flat_hash_map<std::string, int>;

  const v1::Encoding& encoding_;
  const int64_t width_;
  std::vector<Slots> categories_;  // For each feature.
  Slots classes_;

  struct Unseen {
    int64_t rows = 0;
    std::string first;
  };
  std::vector<Unseen> unseen_;
};

}  // namespace lockstep
