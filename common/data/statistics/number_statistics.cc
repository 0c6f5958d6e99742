#include "common/data/statistics/number_statistics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace lockstep {

void NumberStatistics::Add(float number) {
  if (std::isnan(number)) return;
  ++count_;
  sum_.Add(number);
  squares_.Add(double{number} * number);
  least_ = std::min<double>(least_, number);
  greatest_ = std::max<double>(greatest_, number);
}

void NumberStatistics::Add(absl::Span<const float> numbers) {
  // This many squares of 24-bit mantissas fit in an int64_t.
  constexpr size_t kBinned = 1 << 15;
  if (numbers.size() < 128) {
    for (const float number : numbers) Add(number);
    return;
  }
  for (size_t i = 0; i < numbers.size(); i += kBinned)
    AddInBins(numbers.subspan(i, kBinned));
}

void NumberStatistics::Add(absl::Span<const double> numbers) {
  double least = least_;
  double greatest = greatest_;
  for (const double number : numbers) {
    least = std::min(least, number);
    greatest = std::max(greatest, number);
  }
  numbers.size() == 1 ? Add(static_cast<float>(numbers[0]))
                      : Add(std::vector<float>(numbers.begin(), numbers.end()));
  least_ = least;
  greatest_ = greatest;
  if (!AreClose()) return;
  for (const double number : numbers) {
    if (std::isnan(number)) continue;
    const double rounded = static_cast<float>(number);
    const double lost = static_cast<float>(number - rounded);
    lost_sum_.Add(lost);
    lost_squares_.Add(2 * rounded * lost);
    lost_squares_.Add(lost * lost);
  }
}

bool NumberStatistics::AreClose() const {
  return (greatest_ - least_) * 0x1p14 <
         std::min(std::abs(least_), std::abs(greatest_));
}

bool NumberStatistics::Vary() const {
  return (greatest_ - least_) * 0x1p44 > std::abs(least_);
}

// Numbers with the same sign and exponent add up as plain integers, which is
// much faster than adding each to an ExactSum.
void NumberStatistics::AddInBins(absl::Span<const float> numbers) {
  struct Bin {
    int64_t units = 0;
    int64_t squares = 0;
  };
  std::array<Bin, 512> bins;
  float least = INFINITY;
  float greatest = -INFINITY;
  int64_t count = 0;
  for (const float number : numbers) {
    if (std::isnan(number)) continue;
    const auto bits = std::bit_cast<uint32_t>(number);
    const int64_t units =
        (bits & 0x7FFFFF) | ((bits & 0x7F800000) != 0 ? 0x800000 : 0);
    bins[bits >> 23].units += units;
    bins[bits >> 23].squares += units * units;
    least = std::min(least, number);
    greatest = std::max(greatest, number);
    ++count;
  }
  for (int i = 0; i < std::ssize(bins); ++i) {
    if (bins[i].units == 0) continue;
    const int exponent = std::max(i % 256, 1) - 150;
    sum_.Add(i < 256 ? bins[i].units : -bins[i].units, exponent);
    squares_.Add(bins[i].squares, 2 * exponent);
  }
  least_ = std::min<double>(least_, least);
  greatest_ = std::max<double>(greatest_, greatest);
  count_ += count;
}

void NumberStatistics::Merge(const v1::NumberSums& sums) {
  count_ += sums.count();
  sum_.Add(sums.sum());
  squares_.Add(sums.squares());
  lost_sum_.Add(sums.lost_sum());
  lost_squares_.Add(sums.lost_squares());
  least_ = std::min(least_, sums.least());
  greatest_ = std::max(greatest_, sums.greatest());
}

v1::NumberSums NumberStatistics::Sums() const {
  v1::NumberSums sums;
  sums.set_count(count_);
  sums.set_least(least_);
  sums.set_greatest(greatest_);
  for (const int64_t digit : sum_.Digits()) sums.add_sum(digit);
  for (const int64_t digit : squares_.Digits()) sums.add_squares(digit);
  if (!AreClose()) return sums;
  for (const int64_t digit : lost_sum_.Digits()) sums.add_lost_sum(digit);
  for (const int64_t digit : lost_squares_.Digits())
    sums.add_lost_squares(digit);
  return sums;
}

v1::Scaling NumberStatistics::Standardised() const {
  v1::Scaling scaling;
  if (count_ == 0) return scaling;
  __float128 sum = sum_.Value();
  __float128 squares = squares_.Value();
  if (AreClose() && Vary() && lost_squares_.Value() != 0) {
    scaling.set_origin(least_);
    sum += lost_sum_.Value();
    squares += lost_squares_.Value();
  }
  const __float128 mean = sum / count_;
  const auto variance = static_cast<double>(squares / count_ - mean * mean);
  const auto deviation = static_cast<float>(std::sqrt(std::max(variance, 0.0)));
  scaling.set_mean(static_cast<float>(mean - scaling.origin()));
  scaling.set_offset(scaling.mean());
  scaling.set_scale(Vary() && deviation > 0 ? deviation : 1);
  return scaling;
}

v1::Scaling NumberStatistics::Divided(float scale) const {
  v1::Scaling scaling;
  scaling.set_mean(count_ == 0 ? 0 : static_cast<float>(sum_.Value() / count_));
  scaling.set_offset(0);
  scaling.set_scale(scale);
  return scaling;
}

}  // namespace lockstep
