// How numbers are scaled: choosing a v1::Scaling, applying it and describing
// it. Number columns, arrays and a regression's labels all share this.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/columns/column_kind.h"
#include "common/data/statistics/number_statistics.h"

namespace lockstep {

// Whether features are brought to a mean of 0 and a deviation of 1.
bool StandardisesFeatures(const InputConfig& input);
// The scaling that the job asks for, for a feature with these statistics. Fails
// if that leaves the range of a loss that reconstructs the input.
absl::StatusOr<v1::Scaling> FeatureScaling(const InputConfig& input,
                                           const std::string& column,
                                           const NumberStatistics& numbers);

// The formula of v1::Scaling, after the origin is taken off. A missing number
// counts as `mean`.
inline float Scaled(float number, float mean, float offset, float scale) {
  return ((std::isnan(number) ? mean : number) - offset) / scale;
}

// Scales one number for each of the target's rows. With `keeps_missing`, a
// missing one stays NaN, for its time series to fill.
absl::Status PackNumbers(absl::Span<const double> numbers,
                         const v1::Scaling& scaling, bool keeps_missing,
                         const PackTarget& target);

// For a number of the target's row i that is infinite once it is scaled.
absl::Status ScaledTooLargeError(const PackTarget& target, size_t i,
                                 double number);

// Refuses `scaled` values of the target's row i that are outside its range.
absl::Status CheckScaledRange(absl::Span<const float> scaled,
                              const PackTarget& target, size_t i);

// Refuses a number that lies far outside the training rows' values, if it is
// also one of two usual mistakes: a code such as -999 for a missing value, or a
// percentage where training had fractions. `units` are those that the numbers
// were written with, and `version` is the encoding's.
absl::Status CheckOutliers(absl::Span<const double> numbers,
                           const PlacedTexts& units, const v1::Scaling& scaling,
                           int version, const PackTarget& target);

bool IsIdentity(const v1::Scaling& scaling);
// "(x - 3.5) / 1.2"
std::string ScalingText(const v1::Scaling& scaling);
// What FeatureScaling() does to every feature of an input: "standardised".
std::string FeatureScalingText(const v1::DataSpec& spec, int input,
                               int64_t id_limit);
ColumnDescription::Fields ScalingFields(const v1::Scaling& scaling);
// For ColumnDescription::missing, where a time series carries numbers forward.
inline constexpr char kCarriedForwardText[] = "filled with the value before";

}  // namespace lockstep
