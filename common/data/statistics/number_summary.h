// All that the first pass gathers about one column of numbers, whether it is a
// feature or a regression's label.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch/placed_texts.h"
#include "common/data/statistics/missing_codes.h"
#include "common/data/statistics/number_statistics.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The numbers' statistics, and the signs that they do not mean what they seem
// to. Not thread-safe.
class NumberSummary {
 public:
  // NaN is a missing value. `units` are those that the numbers were written
  // with, and cell_name(i) says where numbers[i] is.
  void AddTraining(absl::Span<const double> numbers, const PlacedTexts& units,
                   absl::FunctionRef<std::string(size_t)> cell_name);
  // A validation row's number is checked, and changes no statistics.
  template <typename CellName>
  void AddValidation(double number, const CellName& cell_name) {
    missing_codes_.Add(number, cell_name);
  }

  void Save(v1::ColumnSums& sums) const;
  // Takes sums in the order of their rows.
  absl::Status Merge(const v1::ColumnSums& sums);

  // Fails for numbers in several units, and for a code such as -999 that seems
  // to stand for a missing value.
  absl::Status Check(const v1::CsvOptions& csv) const;

  const NumberStatistics& statistics() const { return statistics_; }

 private:
  NumberStatistics statistics_;
  MissingCodes missing_codes_;
  PlacedTexts units_;
};

// For a ScanResult that does not have the entries that its task asked for.
absl::Status MismatchedResultError();

}  // namespace lockstep
