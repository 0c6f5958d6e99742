#include "common/data/features/row_layout.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

Shape ShapeOf(const v1::Vector& vector) {
  return {vector.shape().begin(), vector.shape().end()};
}

// Of a number, or of an array's value with that index.
float ScaledMean(const v1::Feature& feature, int64_t index) {
  const v1::Scaling& number = feature.number();
  if (!feature.has_vector())
    return (number.mean() - number.offset()) / number.scale();
  const v1::Vector& vector = feature.vector();
  index %= vector.mean_size();
  return (vector.mean(index) - vector.offset(index)) / vector.scale(index);
}

}  // namespace

std::vector<std::string> LabelColumns(const v1::Encoding& encoding) {
  std::vector<std::string> columns = {encoding.label().column()};
  for (const v1::Label& label : encoding.more_labels())
    columns.push_back(label.column());
  return columns;
}

Shape InputShape(const v1::Encoding& encoding) {
  const int64_t length = encoding.window().length();
  Shape shape = {RowLayout(encoding, /*weight=*/false).input_width() /
                 std::max<int64_t>(length, 1)};
  if (encoding.features_size() == 1 && encoding.features(0).has_vector() &&
      !encoding.has_text())
    shape = ShapeOf(encoding.features(0).vector());
  if (encoding.has_window()) shape.insert(shape.begin(), length);
  return shape;
}

RowLayout::RowLayout(const v1::Encoding& encoding, bool weight)
    : has_weight_(weight),
      labels_(1 + encoding.more_labels_size()),
      input_rows_(std::max<int64_t>(encoding.window().length(), 1)),
      rows_before_labels_(encoding.window().length()),
      label_rows_(std::max<int64_t>(encoding.window().horizon(), 1)) {
  const auto plain = [&](int64_t count) {
    stretches_.back().plain += count;
    offsets_.back() += count;
    row_inputs_ += count;
  };
  const auto one_hot = [&](int64_t width) {
    stretches_.back().one_hot = width;
    stretches_.emplace_back();
    ++offsets_.back();
    row_inputs_ += width;
  };
  plain(TextWidth(encoding.text()));
  for (const v1::Feature& feature : encoding.features()) {
    offsets_.push_back(offsets_.back());
    if (feature.has_categories()) {
      one_hot(feature.categories().values_size() + 1);
    } else if (!feature.has_calendar()) {
      const int64_t first = row_inputs_;
      plain(ElementCount(ShapeOf(feature.vector())));
      if (encoding.window().carry_forward()) {
        means_.resize(row_inputs_);
        for (int64_t at = first; at < row_inputs_; ++at)
          means_[at] = ScaledMean(feature, at - first);
      }
    }
    if (feature.calendar().has_day()) {
      plain(2);
      one_hot(12);
      one_hot(7);
    }
    if (feature.calendar().time_of_day()) {
      plain(1);
      one_hot(24);
    }
  }
}

void RowLayout::Unpack(const float* packed, float* input) const {
  for (int64_t row = 0; row < input_rows_; ++row)
    UnpackRow(packed + row * width(), input + row * row_inputs_);
  FillFirstGaps(input);
}

void RowLayout::CarryForward(const float* before, float* row) const {
  for (int64_t at = 0; !means_.empty() && at < label(); ++at) {
    if (std::isnan(row[at])) row[at] = before[at];
  }
}

// From the window's own first value, so that nothing later leaks into it.
void RowLayout::FillFirstGaps(float* input) const {
  const int64_t end = input_width();
  for (int64_t column = 0; column < std::ssize(means_); ++column) {
    int64_t known = column;
    while (known < end && std::isnan(input[known])) known += row_inputs_;
    const float value = known < end ? input[known] : means_[column];
    for (int64_t at = column; at < known; at += row_inputs_) input[at] = value;
  }
}

void RowLayout::UnpackRow(const float* packed, float* input) const {
  for (const Stretch& stretch : stretches_) {
    input = std::copy_n(packed, stretch.plain, input);
    packed += stretch.plain;
    if (stretch.one_hot == 0) return;
    std::fill_n(input, stretch.one_hot, 0.0F);
    if (const auto index = static_cast<int64_t>(*packed++); index >= 0)
      input[index] = 1;
    input += stretch.one_hot;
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
