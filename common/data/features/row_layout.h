// The layout of a packed row, which is how rows are held in memory and in the
// cache, and the way from packed rows to a network's input.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "common/base/batch_slots.h"
#include "common/base/packed_row.h"
#include "common/base/shape.h"
#include "common/data/features/encoding_columns.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct ColumnEncoding;

// The network's input for one example. Several inputs lie side by side in a
// flat row, and one that is alone keeps its own shape, as an image does. A
// window puts its length in front.
Shape InputShape(const v1::Encoding& encoding);

// How many of the network's inputs a column gives, for one row.
int64_t InputWidth(const ColumnEncoding& column);

// A packed row holds each one-hot vector as its index, so that a column with
// many categories costs no more memory or disk than a number. It holds
// an image as bytes. The inputs come
// first, each with its text before its features. Then come the labels, and any
// weights.
//
// An example is one row. With a window, it is that many consecutive rows, and
// the rows of its horizon give the labels. Immutable, and so thread-safe.
class RowLayout {
 public:
  // With `weight`, a packed row has a weight for each output.
  RowLayout(const v1::Encoding& encoding, bool weight);

  // The network's inputs for one example.
  int64_t input_width() const { return input_rows_ * row_inputs_; }
  // The label values of one example, as TargetsOf() lays them out.
  int64_t example_labels() const { return example_labels_; }
  // The floats of a packed row.
  int64_t width() const {
    return weight() + (has_weight_ ? std::ssize(outputs_) : 0);
  }
  // Where a packed row has the column with that ColumnEncoding::index, its
  // first label, and its first weight.
  int64_t offset(int column) const { return offsets_[column]; }
  int64_t label() const { return label_; }
  int64_t weight() const { return label_ + labels_; }
  // The floats that its labels take.
  int64_t labels() const { return labels_; }
  bool has_weight() const { return has_weight_; }

  // The parts of a packed row before its labels. Empty if it has images, since
  // no network can read those as they are packed.
  absl::Span<const PackedSegment> segments() const { return segments_; }
  // Whether a row's packed features are already the network's input.
  bool is_plain() const { return segments_.size() == 1; }

  // Whether a packed row has the labels of some output.
  bool IsLabelled(const float* packed) const;

  // Under carry_forward, fills a row's missing values from the row before it in
  // its series. Unpack() fills those that are left, at the start of a series.
  void CarryForward(const float* before, float* row) const;
  // Writes the input_width() values of the example that starts at `packed`.
  void Unpack(const float* packed, float* input) const;
  // Writes those examples and their labels to a batch's rows from `first` on.
  // If the batch has weights, each label gets that of its output, or else 1.
  void Fill(absl::Span<const float* const> examples, const BatchSlots& slots,
            int64_t first = 0) const;
  // The same for one example, and the batch's row `slot`.
  void Fill(const float* packed, const BatchSlots& slots, int64_t slot) const;

 private:
  // Where one of the network's inputs is in a row.
  struct InputPart {
    int64_t packed = 0;
    int64_t first = 0;  // This and its width are those of an unpacked row.
    int64_t width = 0;
    std::vector<PackedSegment> segments = {{}};
    bool is_image = false;

    void Unpack(const float* row, float* values) const;
  };
  // Where the labels of an output come from.
  struct OutputPart {
    int64_t packed = 0;
    int64_t width = 0;  // In one packed row.
    std::optional<InputPart> reconstructs;
  };

  // Each writes the labels of one output, and returns how many there are.
  int64_t FillLabels(const OutputPart& output, const float* packed,
                     float* labels) const;
  int64_t FillFromInput(const InputPart& input, const float* packed,
                        const float* unpacked, float* labels) const;
  void FillLeadingMissing(float* input) const;

  bool has_weight_;
  int64_t labels_ = 0;
  int64_t example_labels_ = 0;
  int64_t input_rows_;
  int64_t rows_before_labels_;
  int64_t label_rows_;
  int64_t row_inputs_ = 0;
  int64_t label_ = 0;
  // Under carry_forward: each input's value if its whole window is missing.
  std::vector<float> fill_values_;
  std::vector<int64_t> offsets_;
  std::vector<InputPart> inputs_;
  std::vector<OutputPart> outputs_;
  // All but the last end in a one-hot.
  std::vector<PackedSegment> segments_ = {{}};
};

}  // namespace lockstep
