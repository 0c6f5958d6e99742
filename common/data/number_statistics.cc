#include "common/data/number_statistics.h"

#include <algorithm>
#include <array>
#include <bit>

namespace lockstep {

void NumberStatistics::Add(float number) {
  if (std::isnan(number)) return;
  ++count_;
  sum_.Add(number);
  squares_.Add(double{number} * number);
  least_ = std::min(least_, number);
  greatest_ = std::max(greatest_, number);
}

void NumberStatistics::Add(absl::Span<const float> numbers) {
  // So many squares of 24 bits fit in 63.
  constexpr size_t kBinned = 1 << 15;
  if (numbers.size() < 128) {
    for (const float number : numbers) Add(number);
    return;
  }
  for (size_t i = 0; i < numbers.size(); i += kBinned)
    AddInBins(numbers.subspan(i, kBinned));
}

// Numbers with one sign and exponent add up as plain integers.
void NumberStatistics::AddInBins(absl::Span<const float> numbers) {
  struct Bin {
    int64_t units = 0;
    int64_t squares = 0;
  };
  std::array<Bin, 512> bins;
  float least = least_;
  float greatest = greatest_;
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
  least_ = least;
  greatest_ = greatest;
  count_ += count;
}

void NumberStatistics::Merge(const v1::NumberSums& sums) {
  count_ += sums.count();
  sum_.Add(sums.sum());
  squares_.Add(sums.squares());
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
  return sums;
}

v1::Scaling NumberStatistics::Standardised() const {
  v1::Scaling scaling;
  if (count_ == 0) return scaling;
  const double mean = sum_.Value() / count_;
  const auto deviation = static_cast<float>(
      std::sqrt(std::max(squares_.Value() / count_ - mean * mean, 0.0)));
  scaling.set_mean(static_cast<float>(mean));
  scaling.set_offset(scaling.mean());
  scaling.set_scale(least_ < greatest_ && deviation > 0 ? deviation : 1);
  return scaling;
}

}  // namespace lockstep
