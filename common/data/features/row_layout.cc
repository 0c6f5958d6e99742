#include "common/data/features/row_layout.h"

#include <algorithm>
#include <cmath>

#include "common/base/short_copy.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/network_ports.h"
#include "common/data/pixels/packed_image.h"

namespace lockstep {
namespace {

// Neighbouring plain values join into one segment, which is copied at once.
void AppendSegment(const PackedSegment& segment,
                   std::vector<PackedSegment>& segments) {
  segments.back().plain += segment.plain;
  if (segment.one_hot == 0) return;
  segments.back().one_hot = segment.one_hot;
  segments.emplace_back();
}

void UnpackSegments(absl::Span<const PackedSegment> segments,
                    const float* packed, float* input) {
  for (const PackedSegment& segment : segments) {
    input = std::copy_n(packed, segment.plain, input);
    packed += segment.plain;
    if (segment.one_hot == 0) return;
    std::fill_n(input, segment.one_hot, 0.0F);
    if (const auto index = static_cast<int64_t>(*packed++); index >= 0)
      input[index] = 1;
    input += segment.one_hot;
  }
}

}  // namespace

Shape InputShape(const v1::Encoding& encoding) {
  if (encoding.inputs_size() <= 1) return NetworkInputs(encoding)[0].shape;
  Shape shape = {0};
  for (const ColumnEncoding& column : ColumnEncodings(encoding))
    shape[0] += InputWidth(column);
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
      input_rows_(std::max<int64_t>(encoding.window().length(), 1)),
      rows_before_labels_(encoding.window().length()),
      label_rows_(std::max<int64_t>(encoding.window().horizon(), 1)) {
  const std::vector<ColumnEncoding> columns =
      ColumnEncodingsInRowOrder(encoding);
  offsets_.resize(columns.size());
  inputs_.resize(std::max(encoding.inputs_size(), 1));
  for (const ColumnEncoding& column : columns) {
    offsets_[column.index] = label_;
    if (encoding.window().carry_forward()) {
      const std::vector<float> values = column.kind.FillValues(column);
      if (!values.empty()) fill_values_.resize(row_inputs_);
      fill_values_.insert(fill_values_.end(), values.begin(), values.end());
    }
    InputPart& input = inputs_.at(column.input);
    if (input.width == 0) input = {.packed = label_, .first = row_inputs_};
    for (const PackedSegment& segment : column.kind.Layout(column)) {
      AppendSegment(segment, segments_);
      AppendSegment(segment, input.segments);
      label_ += segment.packed_width();
      row_inputs_ += segment.plain + segment.one_hot;
    }
    input.width = row_inputs_ - input.first;
    if (const int64_t floats = column.kind.PixelFloats(column); floats > 0) {
      input.is_image = true;
      label_ = input.packed + floats;
    }
  }
  if (std::ranges::any_of(inputs_, &InputPart::is_image)) segments_.clear();
  for (const Target& target : TargetsOf(encoding)) {
    OutputPart& output = outputs_.emplace_back(label_ + labels_);
    example_labels_ += target.count;
    if (const v1::Label& label = *target.labels[0]; label.has_reconstructs()) {
      const auto& named = encoding.inputs();
      output.reconstructs =
          inputs_.at(std::ranges::find(named, label.reconstructs(),
                                       &v1::InputEncoding::name) -
                     named.begin());
    } else if (HasColumn(label)) {
      output.width = target.count / label_rows_;
      labels_ += output.width;
    }
  }
}

bool RowLayout::IsLabelled(const float* packed) const {
  return std::ranges::any_of(outputs_, [&](const OutputPart& output) {
    return output.width == 0 || !std::isnan(packed[output.packed]);
  });
}

void RowLayout::InputPart::Unpack(const float* row, float* values) const {
  if (is_image) return UnpackPixels(row + packed, width, values);
  UnpackSegments(segments, row + packed, values);
}

void RowLayout::Unpack(const float* packed, float* input) const {
  if (segments_.empty()) {
    for (const InputPart& part : inputs_)
      part.Unpack(packed, input + part.first);
    return;
  }
  for (int64_t row = 0; row < input_rows_; ++row) {
    UnpackSegments(segments_, packed + row * width(),
                   input + row * row_inputs_);
  }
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

int64_t RowLayout::FillLabels(const OutputPart& output, const float* packed,
                              float* labels) const {
  if (output.width == 0) {  // Its loss reads no label.
    *labels = 0;
    return 1;
  }
  packed += rows_before_labels_ * width() + output.packed;
  bool lacks_some = false;
  for (int64_t row = 0; row < label_rows_; ++row, packed += width()) {
    std::copy_n(packed, output.width, labels + row * output.width);
    lacks_some |= std::isnan(*packed);
  }
  if (lacks_some) std::fill_n(labels, label_rows_ * output.width, NAN);
  return label_rows_ * output.width;
}

int64_t RowLayout::FillFromInput(const InputPart& input, const float* packed,
                                 const float* unpacked, float* labels) const {
  if (unpacked == nullptr) {
    input.Unpack(packed, labels);
    return input.width;
  }
  for (int64_t row = 0; row < input_rows_; ++row) {
    std::copy_n(unpacked + row * row_inputs_ + input.first, input.width,
                labels + row * input.width);
  }
  return input_rows_ * input.width;
}

void RowLayout::Fill(absl::Span<const float* const> examples,
                     const BatchSlots& slots, int64_t first) const {
  // Most tables need only be copied. For a small network, finding that out for
  // each row would take as long as training on it.
  const bool is_copy = (slots.packed || is_plain()) && input_rows_ == 1 &&
                       rows_before_labels_ == 0 && slots.weights.empty() &&
                       fill_values_.empty() && outputs_.size() == 1 &&
                       example_labels_ == 1 && labels_ == 1;
  const int64_t inputs = label();
  const int64_t last = width() - 1;
  for (size_t i = 0; i < examples.size(); ++i) {
    // Shuffled rows are seldom in the CPU's cache, so fetch them early.
    constexpr size_t kAhead = 12;
    if (i + kAhead < examples.size()) {
      __builtin_prefetch(examples[i + kAhead]);
      __builtin_prefetch(examples[i + kAhead] + last);
    }
    const int64_t slot = first + i;
    if (is_copy) {
      CopyFewFloats(examples[i], inputs, slots.features.data() + slot * inputs);
      slots.labels[slot] = examples[i][inputs];
    } else {
      Fill(examples[i], slots, slot);
    }
  }
}

void RowLayout::Fill(const float* packed, const BatchSlots& slots,
                     int64_t slot) const {
  float* unpacked = nullptr;
  if (slots.packed) {
    std::copy_n(packed, label(), &slots.features[slot * label()]);
  } else {
    unpacked = &slots.features[slot * input_width()];
    Unpack(packed, unpacked);
  }
  int64_t first = slot * example_labels_;
  for (int64_t i = 0; i < std::ssize(outputs_); ++i) {
    const OutputPart& output = outputs_[i];
    float* const labels = &slots.labels[first];
    const int64_t count =
        output.reconstructs
            ? FillFromInput(*output.reconstructs, packed, unpacked, labels)
            : FillLabels(output, packed, labels);
    // Each step of a horizon has the weight of its own row, and a window that
    // is reconstructed has that of its last.
    const int64_t steps = output.reconstructs ? 1 : label_rows_;
    const int64_t row =
        output.reconstructs ? input_rows_ - 1 : rows_before_labels_;
    for (int64_t step = 0; !slots.weights.empty() && step < steps; ++step) {
      std::fill_n(
          &slots.weights[first + step * (count / steps)], count / steps,
          has_weight_ ? packed[(row + step) * width() + weight() + i] : 1.0F);
    }
    first += count;
  }
}

}  // namespace lockstep
