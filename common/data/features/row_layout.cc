#include "common/data/features/row_layout.h"

#include <algorithm>
#include <cmath>

#include "common/data/columns/kind_table.h"

namespace lockstep {

Shape InputShape(const v1::Encoding& encoding) {
  const std::vector<ColumnEncoding> columns = ColumnEncodings(encoding);
  Shape shape;
  if (columns.size() == 1) shape = columns[0].kind.ShapeAlone(columns[0]);
  if (shape.empty()) {
    shape = {0};
    for (const ColumnEncoding& column : columns) shape[0] += InputWidth(column);
  }
  if (encoding.has_window())
    shape.insert(shape.begin(), encoding.window().length());
  return shape;
}

int64_t InputWidth(const ColumnEncoding& column) {
  int64_t width = 0;
  for (const PackedSegment& segment : column.kind.Layout(column))
    width += segment.plain + segment.one_hot;
  return width;
}

RowLayout::RowLayout(const v1::Encoding& encoding, bool weight)
    : has_weight_(weight),
      labels_(1 + encoding.more_labels_size()),
      input_rows_(std::max<int64_t>(encoding.window().length(), 1)),
      rows_before_labels_(encoding.window().length()),
      label_rows_(std::max<int64_t>(encoding.window().horizon(), 1)) {
  const std::vector<ColumnEncoding> columns =
      ColumnEncodingsInRowOrder(encoding);
  offsets_.resize(columns.size());
  for (const ColumnEncoding& column : columns) {
    offsets_[column.index] = label_;
    if (encoding.window().carry_forward()) {
      const std::vector<float> values = column.kind.FillValues(column);
      if (!values.empty()) fill_values_.resize(row_inputs_);
      fill_values_.insert(fill_values_.end(), values.begin(), values.end());
    }
    for (const PackedSegment& segment : column.kind.Layout(column))
      Append(segment);
  }
}

// Neighbouring plain values join into one segment, which is copied at once.
void RowLayout::Append(const PackedSegment& segment) {
  segments_.back().plain += segment.plain;
  if (segment.one_hot > 0) {
    segments_.back().one_hot = segment.one_hot;
    segments_.emplace_back();
  }
  label_ += segment.packed_width();
  row_inputs_ += segment.plain + segment.one_hot;
}

void RowLayout::Unpack(const float* packed, float* input) const {
  for (int64_t row = 0; row < input_rows_; ++row)
    UnpackRow(packed + row * width(), input + row * row_inputs_);
  FillLeadingMissing(input);
}

void RowLayout::CarryForward(const float* before, float* row) const {
  for (int64_t at = 0; !fill_values_.empty() && at < label(); ++at) {
    if (std::isnan(row[at])) row[at] = before[at];
  }
}

// Values that are missing at the start of a series take the window's own first
// value. One from after the window would leak the future into it.
void RowLayout::FillLeadingMissing(float* input) const {
  const int64_t end = input_width();
  for (int64_t column = 0; column < std::ssize(fill_values_); ++column) {
    int64_t known = column;
    while (known < end && std::isnan(input[known])) known += row_inputs_;
    const float value = known < end ? input[known] : fill_values_[column];
    for (int64_t at = column; at < known; at += row_inputs_) input[at] = value;
  }
}

void RowLayout::UnpackRow(const float* packed, float* input) const {
  for (const PackedSegment& segment : segments_) {
    input = std::copy_n(packed, segment.plain, input);
    packed += segment.plain;
    if (segment.one_hot == 0) return;
    std::fill_n(input, segment.one_hot, 0.0F);
    if (const auto index = static_cast<int64_t>(*packed++); index >= 0)
      input[index] = 1;
    input += segment.one_hot;
  }
}

void RowLayout::Fill(const float* packed, const BatchSlots& slots,
                     int64_t slot) const {
  if (slots.packed) {
    std::copy_n(packed, label(), &slots.features[slot * label()]);
  } else {
    Unpack(packed, &slots.features[slot * input_width()]);
  }
  packed += rows_before_labels_ * width();
  int64_t target = slot * label_rows_ * labels_;
  for (int64_t row = 0; row < label_rows_; ++row, packed += width()) {
    for (int i = 0; i < labels_; ++i, ++target) {
      slots.labels[target] = packed[label() + i];
      if (has_weight_) slots.weights[target] = packed[weight()];
    }
  }
}

}  // namespace lockstep
