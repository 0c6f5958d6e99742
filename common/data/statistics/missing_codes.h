// Finds numbers such as -9999 that stand for a missing value. Taken as they
// are, they would ruin a column's scaling without any error.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Whether it is one of the numbers that are often used as such a code.
bool IsMissingCode(float number);
// Whether data.csv.not_missing lists the number.
bool IsListedNumber(float number, absl::Span<const std::string> not_missing);
// `why` completes "looks like a code for a missing value: ".
absl::Status MissingCodeError(std::string_view cell_name, float code,
                              std::string_view why);

// Watches one column for a usual code that lies far outside its other values.
// Not thread-safe.
class MissingCodes {
 public:
  // Ignores NaN. `cell_name` is called only for the first cell with a code.
  template <typename CellName>
  void Add(float number, const CellName& cell_name) {
    if (number < least_ || number > greatest_) AddOutside(number, cell_name);
  }

  v1::MissingCodeSums Sums() const;
  // Takes sums in the order of their rows.
  void Merge(const v1::MissingCodeSums& sums);

  // Fails if there is such a code that data.csv.not_missing does not list.
  absl::Status Check(const v1::CsvOptions& csv) const;

 private:
  void AddOutside(float number, absl::FunctionRef<std::string()> cell_name);
  v1::MissingCodeSums::Code& Entry(float code,
                                   absl::FunctionRef<std::string()> cell_name);

  // The range of the numbers that are no code.
  float least_ = INFINITY;
  float greatest_ = -INFINITY;
  // A code is counted only while it lies outside that range. The range only
  // grows, so a code that ends up outside it has been counted every time.
  google::protobuf::RepeatedPtrField<v1::MissingCodeSums::Code> codes_;
};

}  // namespace lockstep
