// The layout of a packed row, which is how rows are held in memory and in the
// cache, and the way from packed rows to a network's input.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/base/batch_slots.h"
#include "common/base/packed_row.h"
#include "common/base/shape.h"
#include "common/data/features/encoding_columns.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct ColumnEncoding;

// The network's input for one example. It is flat, unless the only column has a
// shape of its own, as an image does. A window puts its length in front.
Shape InputShape(const v1::Encoding& encoding);

// How many of the network's inputs a column gives, for one row.
int64_t InputWidth(const ColumnEncoding& column);

// A packed row holds each one-hot vector as its index, so that a column with
// many categories costs no more memory or disk than a number. The text comes
// first, then the features, the labels, and the weight if there is one.
//
// An example is one row. With a window, it is that many consecutive rows, and
// the rows of its horizon give the labels. Immutable, and so thread-safe.
class RowLayout {
 public:
  RowLayout(const v1::Encoding& encoding, bool weight);

  // The network's inputs for one example.
  int64_t input_width() const { return input_rows_ * row_inputs_; }
  // The floats of a packed row.
  int64_t width() const { return weight() + has_weight_; }
  // Where a packed row has the column with that ColumnEncoding::index, its
  // first label, and its weight.
  int64_t offset(int column) const { return offsets_[column]; }
  int64_t label() const { return label_; }
  int64_t weight() const { return label_ + labels_; }
  int labels() const { return labels_; }
  bool has_weight() const { return has_weight_; }

  // The parts of a packed row before its labels.
  absl::Span<const PackedSegment> segments() const { return segments_; }
  // If not, a row's packed features are already the network's input.
  bool has_one_hots() const { return segments_.size() > 1; }

  // Under carry_forward, fills a row's missing values from the row before it in
  // its series. Unpack() fills those that are left, at the start of a series.
  void CarryForward(const float* before, float* row) const;
  // Writes the input_width() values of the example that starts at `packed`.
  void Unpack(const float* packed, float* input) const;
  // Writes that example, with its labels and weights, to a batch's row `slot`.
  void Fill(const float* packed, const BatchSlots& slots, int64_t slot) const;

 private:
  void Append(const PackedSegment& segment);
  void UnpackRow(const float* packed, float* input) const;
  void FillLeadingMissing(float* input) const;

  bool has_weight_;
  int labels_;
  int64_t input_rows_;
  int64_t rows_before_labels_;
  int64_t label_rows_;
  int64_t row_inputs_ = 0;
  int64_t label_ = 0;
  // Under carry_forward: each input's value if its whole window is missing.
  std::vector<float> fill_values_;
  std::vector<int64_t> offsets_;
  // All but the last end in a one-hot.
  std::vector<PackedSegment> segments_ = {{}};
};

}  // namespace lockstep
