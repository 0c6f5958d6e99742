#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/nn/replica.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The label of the network's output `index`.
inline const v1::Label& LabelAt(const v1::Encoding& encoding, int64_t index) {
  index %= 1 + encoding.more_labels_size();
  return index == 0 ? encoding.label() : encoding.more_labels(index - 1);
}

std::vector<std::string> LabelColumns(const v1::Encoding& encoding);

inline std::vector<std::string> Names(const v1::Categories& categories) {
  return {categories.values().begin(), categories.values().end()};
}

// The ids or the vector that a row's text becomes, or 0.
inline int64_t TextWidth(const v1::TextEncoding& text) {
  return text.has_encoder() ? text.encoder().width() : text.length();
}

// The network's input for one row: that of a lone array, or else flat. A window
// has its length before that.
Shape InputShape(const v1::Encoding& encoding);

// Rows are kept packed, with each one-hot as its index (-1 for all zeros), so
// that a column with many categories costs no memory or disk. The text comes
// first, then the features, the labels, and the weight if there is one. An
// example is one row or, with a window, that many rows and then those of its
// horizon.
class RowLayout {
 public:
  RowLayout(const v1::Encoding& encoding, bool weight);

  // Of an example.
  int64_t input_width() const { return input_rows_ * row_inputs_; }
  // Of a packed row.
  int64_t width() const { return weight() + has_weight_; }
  int64_t offset(int feature) const { return offsets_[feature]; }
  int64_t label() const { return offsets_.back(); }
  bool has_weight() const { return has_weight_; }
  int labels() const { return labels_; }
  int64_t weight() const { return label() + labels_; }
  // Of a packed row's text and features.
  absl::Span<const Stretch> stretches() const { return stretches_; }

  // Under carry_forward, fills a row's gaps from the row before it in its
  // series. Unpack() fills those that are left, at the start of a series.
  void CarryForward(const float* before, float* row) const;
  // Writes input_width() values.
  void Unpack(const float* packed, float* input) const;
  // Writes the example that starts at `packed` to a batch's row `slot`.
  void Fill(const float* packed, const BatchSlots& slots, int64_t slot) const;

 private:
  void UnpackRow(const float* packed, float* input) const;
  void FillFirstGaps(float* input) const;

  bool has_weight_;
  int labels_;
  int64_t input_rows_;
  int64_t rows_before_labels_;
  int64_t label_rows_;
  int64_t row_inputs_ = 0;
  // Under carry_forward: what each input of a row is if its window has none.
  std::vector<float> means_;
  std::vector<int64_t> offsets_ = {0};
  std::vector<Stretch> stretches_ = {{}};
};

}  // namespace lockstep
