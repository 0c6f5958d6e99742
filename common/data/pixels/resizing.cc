#include "common/data/pixels/resizing.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/types/span.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// Of a weight's fraction. A sum also needs 8 bits for the value, and 2 for its
// sign and the bicubic filter's overshoot.
constexpr int kWeightBits = 22;
constexpr int32_t kHalf = 1 << (kWeightBits - 1);

double FilterRadius(v1::Image::Filter filter) {
  return filter == v1::Image::FILTER_BICUBIC ? 2 : 1;
}

double FilterAt(v1::Image::Filter filter, double x) {
  if (x < 0) x = -x;
  if (x >= FilterRadius(filter)) return 0;
  if (filter != v1::Image::FILTER_BICUBIC) return 1 - x;
  // Keys's cubic, with a = -0.5.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1
               : (((x - 5) * x + 8) * x - 4) * -0.5;
}

// What each wanted pixel of an axis takes from the source's.
class Taps {
 public:
  Taps(int64_t source_size, ResizedAxis axis, v1::Image::Filter filter) {
    const double scale = static_cast<double>(source_size) / axis.size;
    const double widening = std::max(scale, 1.0);
    const double radius = FilterRadius(filter) * widening;
    std::vector<double> exact;
    for (int64_t at = axis.first; at < axis.first + axis.count; ++at) {
      const double middle = (at + 0.5) * scale;
      const int64_t begin = std::max<int64_t>(Rounded(middle - radius), 0);
      const int64_t end = std::min(Rounded(middle + radius), source_size);
      exact.clear();
      double sum = 0;
      for (int64_t from = begin; from < end; ++from) {
        sum += exact.emplace_back(
            FilterAt(filter, (from - middle + 0.5) * (1 / widening)));
      }
      for (const double weight : exact)
        weights_.push_back(Rounded(weight / sum * (1 << kWeightBits)));
      firsts_.push_back(begin);
      ends_.push_back(weights_.size());
    }
  }

  int64_t count() const { return std::ssize(firsts_); }
  // Pixel i has these weights for the source's pixels from first(i) on.
  int64_t first(int64_t i) const { return firsts_[i]; }
  absl::Span<const int32_t> weights(int64_t i) const {
    return {&weights_[ends_[i]], ends_[i + 1] - ends_[i]};
  }

 private:
  static int64_t Rounded(double x) {
    const double away_from_zero = x < 0 ? x - 0.5 : x + 0.5;
    return static_cast<int64_t>(away_from_zero);
  }

  std::vector<int64_t> firsts_;
  std::vector<size_t> ends_ = {0};
  std::vector<int32_t> weights_;
};

uint8_t ByteOfSum(int32_t sum) {
  return std::clamp(sum >> kWeightBits, 0, 255);
}

template <int kChannels>
void ResizeRow(const uint8_t* row, const Taps& taps, uint8_t* to) {
  for (int64_t x = 0; x < taps.count(); ++x) {
    std::array<int32_t, kChannels> sums;
    sums.fill(kHalf);
    const uint8_t* from = row + taps.first(x) * kChannels;
    for (const int32_t weight : taps.weights(x)) {
#pragma GCC unroll 3
      for (int32_t& sum : sums) sum += weight * *from++;
    }
#pragma GCC unroll 3
    for (const int32_t sum : sums) *to++ = ByteOfSum(sum);
  }
}

void AcrossThenDown(const PictureView& from, v1::Image::Filter filter,
                    ResizedAxis rows, ResizedAxis columns, uint8_t* to) {
  const Taps across(from.width, columns, filter);
  const Taps down(from.height, rows, filter);
  const int64_t top = down.first(0);
  const int64_t bottom =
      down.first(rows.count - 1) + std::ssize(down.weights(rows.count - 1));
  const int64_t stride = columns.count * from.channels;

  std::vector<uint8_t> narrowed((bottom - top) * stride);
  for (int64_t y = top; y < bottom; ++y) {
    (from.channels == 1 ? ResizeRow<1>
                        : ResizeRow<3>)(from.values + y * from.stride, across,
                                        &narrowed[(y - top) * stride]);
  }
  std::vector<int32_t> sums(stride);
  for (int64_t y = 0; y < rows.count; ++y) {
    std::ranges::fill(sums, kHalf);
    const uint8_t* row = &narrowed[(down.first(y) - top) * stride];
    for (const int32_t weight : down.weights(y)) {
      for (int64_t at = 0; at < stride; ++at) sums[at] += weight * row[at];
      row += stride;
    }
    to = std::ranges::transform(sums, to, ByteOfSum).out;
  }
}

}  // namespace

void Resize(const PictureView& from, v1::Image::Filter filter, ResizedAxis rows,
            ResizedAxis columns, uint8_t* to) {
  CHECK(from.channels == 1 || from.channels == 3);
  if (from.height <= 100 * from.width || rows.size >= from.height)
    return AcrossThenDown(from, filter, rows, columns, to);
  // Pillow shortens a very tall image first, which rounds otherwise.
  Picture shorter = {rows.count, from.width, from.channels};
  shorter.values.resize(rows.count * from.width * from.channels);
  AcrossThenDown(from, filter, rows, {from.width}, shorter.values.data());
  AcrossThenDown(shorter.view(), filter, {rows.count}, columns, to);
}

}  // namespace lockstep
