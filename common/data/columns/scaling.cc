#include "common/data/columns/scaling.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"
#include "common/data/statistics/missing_codes.h"

namespace lockstep {
namespace {

// These two are for the range of a loss that reconstructs an input.
bool IsOutside(v1::Label::Range range, float x) {
  return range != v1::Label::RANGE_ANY &&
         (x < 0 || (range == v1::Label::RANGE_PROBABILITIES && x > 1));
}

std::string_view RangeText(v1::Label::Range range) {
  return range == v1::Label::RANGE_PROBABILITIES ? "from 0 to 1"
                                                 : "of 0 or more";
}

}  // namespace

bool StandardisesFeatures(const InputConfig& input) {
  return input.id_limit() == 0 && AsksToStandardise(input.spec);
}

absl::StatusOr<v1::Scaling> FeatureScaling(const InputConfig& input,
                                           const std::string& column,
                                           const NumberStatistics& numbers) {
  if (input.id_limit() > 0) return v1::Scaling();
  if (StandardisesFeatures(input) && input.range == v1::Label::RANGE_ANY)
    return numbers.Standardised();
  const std::string_view wanted = RangeText(input.range);
  if (StandardisesFeatures(input)) {
    return BadInput(
        "%s: the loss that reconstructs this input needs values %s, so the "
        "column %s cannot be standardised; set %s.divide_by, or "
        "%s.standardize: false",
        input.key, wanted, Quoted(column), input.key, input.key);
  }
  const float scale = input.spec.has_divide_by() ? input.spec.divide_by() : 1;
  const float least = static_cast<float>(numbers.least()) / scale;
  const float greatest = static_cast<float>(numbers.greatest()) / scale;
  if (numbers.count() == 0 ||
      (!IsOutside(input.range, least) && !IsOutside(input.range, greatest)))
    return numbers.Divided(scale);
  return BadInput(
      "%s: the loss that reconstructs this input needs values %s, but the "
      "column %s gives %g; %suse mse",
      input.key, wanted, Quoted(column), least < 0 ? least : greatest,
      least < 0 ? "" : "set " + input.key + ".divide_by, or ");
}

absl::Status PackNumbers(absl::Span<const double> numbers,
                         const v1::Scaling& scaling, bool keeps_missing,
                         const PackTarget& target) {
  const double origin = scaling.origin();
  const float mean = keeps_missing ? NAN : scaling.mean();
  const float offset = scaling.offset();
  const float scale = scaling.scale();
  // One loop scales and another scatters, so that the first can be vectorized.
  constexpr size_t kAtOnce = 256;
  float scaled[kAtOnce];
  for (size_t first = 0; first < numbers.size(); first += kAtOnce) {
    const absl::Span<const double> some = numbers.subspan(first, kAtOnce);
    int too_large = 0;
    for (size_t i = 0; i < some.size(); ++i) {
      scaled[i] = Scaled(some[i] - origin, mean, offset, scale);
      too_large += std::isinf(scaled[i]);
    }
    for (size_t i = 0; too_large > 0; ++i) {
      if (std::isinf(scaled[i]))
        return ScaledTooLargeError(target, first + i, some[i]);
    }
    for (size_t i = 0; target.range != v1::Label::RANGE_ANY && i < some.size();
         ++i) {
      ABSL_RETURN_IF_ERROR(
          CheckScaledRange({&scaled[i], 1}, target, first + i));
    }
    for (size_t i = 0; i < some.size(); ++i) *target.At(first + i) = scaled[i];
  }
  return absl::OkStatus();
}

absl::Status ScaledTooLargeError(const PackTarget& target, size_t i,
                                 double number) {
  return BadInput(
      "%s: %g is too large for float32 once it is scaled; correct it, or list "
      "it under data.csv.missing",
      target.CellName(i), number);
}

absl::Status CheckScaledRange(absl::Span<const float> scaled,
                              const PackTarget& target, size_t i) {
  if (target.range == v1::Label::RANGE_ANY) return absl::OkStatus();
  const float* const wrong = std::ranges::find_if(
      scaled, [&](float x) { return IsOutside(target.range, x); });
  if (wrong == scaled.end()) return absl::OkStatus();
  return BadInput(
      "%s: gives %g, but the loss that reconstructs it needs values %s; "
      "correct it, or train anew with a larger divide_by or with mse",
      target.CellName(i), *wrong, RangeText(target.range));
}

absl::Status CheckOutliers(absl::Span<const double> numbers,
                           const PlacedTexts& units, const v1::Scaling& scaling,
                           int version, const PackTarget& target) {
  const double mean = scaling.origin() + scaling.mean();
  const double far = 10.0 * scaling.scale();
  // The scale is the deviation only if the column was standardised.
  const bool codes = version >= 2 && scaling.offset() != 0;
  const bool percentages =
      std::abs(mean) <= 1 &&
      std::ranges::count(units.entries(), "%", &PlacedTexts::Entry::name) > 0;
  for (size_t i = 0; (codes || percentages) && i < numbers.size(); ++i) {
    const double number = numbers[i];
    if (!(mean - number > far || number - mean > 3 * far)) continue;
    if (percentages) {
      return BadInput(
          "%s: %g%% is read as %g, but the training rows had about %g; write "
          "it as a plain number on their scale",
          target.CellName(i), number, number, mean);
    }
    if (IsMissingCode(number) &&
        !IsListedNumber(number, target.batch.syntax().not_missing)) {
      return MissingCodeError(
          target.CellName(i), number,
          absl::StrFormat("the training rows had about %g", mean));
    }
  }
  return absl::OkStatus();
}

bool IsIdentity(const v1::Scaling& scaling) {
  return scaling.offset() == 0 && scaling.scale() == 1;
}

std::string ScalingText(const v1::Scaling& scaling) {
  if (IsIdentity(scaling)) return "as it is";
  if (scaling.has_origin()) {
    return absl::StrFormat("(x - %.15g) / %g",
                           scaling.origin() + scaling.offset(),
                           scaling.scale());
  }
  if (scaling.offset() == 0) return absl::StrFormat("x / %g", scaling.scale());
  return absl::StrFormat("(x %c %g) / %g", scaling.offset() < 0 ? '+' : '-',
                         std::abs(scaling.offset()), scaling.scale());
}

std::string FeatureScalingText(const v1::DataSpec& spec, int input,
                               int64_t id_limit) {
  if (id_limit > 0) return "ids below " + Grouped(id_limit);
  const auto text = [](const auto& keys) -> std::string {
    if (keys.has_divide_by())
      return absl::StrFormat("x / %g", keys.divide_by());
    return keys.standardize() ? "standardised" : "as it is";
  };
  return input < spec.inputs_size() ? text(spec.inputs(input)) : text(spec);
}

ColumnDescription::Fields ScalingFields(const v1::Scaling& scaling) {
  return {{"mean", scaling.origin() + scaling.mean()},
          {"offset", scaling.origin() + scaling.offset()},
          {"scale", double{scaling.scale()}}};
}

}  // namespace lockstep
