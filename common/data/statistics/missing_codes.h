#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

bool IsGapCode(float number);
// Whether data.csv.not_missing lists the number.
bool IsListed(float number, absl::Span<const std::string> not_missing);
// `why` completes "looks like a code for a missing value: ".
absl::Status GapCodeError(std::string_view place, float code,
                          std::string_view why);

// Looks for a number such as -9999 that stands for a missing value: one of the
// usual codes, far outside the column's other values.
class GapCodes {
 public:
  // Passes over NaN.
  template <typename Place>
  void Add(float number, const Place& place) {
    if (number < least_ || number > greatest_) AddOutside(number, place);
  }

  v1::GapCodeSums Sums() const;
  // In the order of the rows.
  void Merge(const v1::GapCodeSums& sums);

  // Fails if there is one that data.csv.not_missing does not list.
  absl::Status Check(const v1::CsvOptions& csv) const;

 private:
  void AddOutside(float number, absl::FunctionRef<std::string()> place);
  v1::GapCodeSums::Code& Entry(float code,
                               absl::FunctionRef<std::string()> place);

  // Of the numbers that are no code.
  float least_ = INFINITY;
  float greatest_ = -INFINITY;
  // A code that ends up outside them always was, so its count is whole.
  google::protobuf::RepeatedPtrField<v1::GapCodeSums::Code> codes_;
};

}  // namespace lockstep
