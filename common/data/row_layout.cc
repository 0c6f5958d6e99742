#include "common/data/row_layout.h"

#include <algorithm>

namespace lockstep {
namespace {

Shape ShapeOf(const v1::Vector& vector) {
  return {vector.shape().begin(), vector.shape().end()};
}

}  // namespace

Shape InputShape(const v1::Encoding& encoding) {
  if (encoding.features_size() == 1 && encoding.features(0).has_vector())
    return ShapeOf(encoding.features(0).vector());
  return {RowLayout(encoding, /*weight=*/false).input_width()};
}

RowLayout::RowLayout(const v1::Encoding& encoding, bool weight)
    : has_weight_(weight) {
  const auto plain = [&](int64_t count) {
    stretches_.back().plain += count;
    offsets_.back() += count;
    input_width_ += count;
  };
  const auto one_hot = [&](int64_t width) {
    stretches_.back().one_hot = width;
    stretches_.emplace_back();
    ++offsets_.back();
    input_width_ += width;
  };
  for (const v1::Feature& feature : encoding.features()) {
    offsets_.push_back(offsets_.back());
    if (feature.has_categories()) {
      one_hot(feature.categories().values_size() + 1);
    } else if (!feature.has_calendar()) {
      plain(ElementCount(ShapeOf(feature.vector())));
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

}  // namespace lockstep
