#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/statistics/missing_codes.h"
#include "common/data/statistics/number_statistics.h"
#include "common/data/statistics/value_counts.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Gathers what one column's encoding needs from the training rows. The job
// must outlive it.
class ColumnFit {
 public:
  // `feature` has its column and kind.
  ColumnFit(v1::Feature feature, const v1::JobSpec& job);

  // Checks all the `rows`, and learns from the first `training` of them.
  absl::Status Add(Batch& batch, int column, Rows rows, int training);
  // Learns from numbers that were read already, such as a label's.
  void AddNumbers(absl::Span<const double> numbers, const PlacedTexts& units,
                  absl::FunctionRef<std::string(size_t)> place_of);
  // A number of a row for validation is only checked.
  template <typename Place>
  void AddSetAside(double number, const Place& place) {
    gap_codes_[0].Add(number, place);
  }

  v1::ColumnSums Sums() const;
  // In the order of the rows, so that an error names the same cell every time.
  absl::Status Merge(const v1::ColumnSums& sums);

  // Whether no training row has a value.
  bool empty() const { return values_ == 0; }
  // Fails for a code that stands for a gap, and for numbers in several units.
  absl::Status CheckNumbers() const;
  // Of a column of numbers.
  const NumberStatistics& statistics() const { return numbers_[0]; }
  // Adds what the user should know to `notes`.
  absl::StatusOr<v1::Feature> Finish(int64_t training_rows,
                                     std::vector<std::string>& notes) const;

 private:
  absl::Status AddCategories(Batch& batch, int column, Rows rows, int training);
  absl::Status AddTimestamps(Batch& batch, int column, Rows rows, int training);
  absl::Status AddArrays(const Batch& batch, int column, Rows rows,
                         int training);
  absl::Status NoteShape(const Shape& shape, const std::string& place);
  void NoteSecond(int32_t second);
  absl::Status CheckCategoryCount() const;

  v1::Scaling ScalingOf(const NumberStatistics& numbers) const;
  bool Standardises() const;
  absl::Status FinishCategories(int64_t training_rows, v1::Feature& feature,
                                std::vector<std::string>& notes) const;
  void FinishCalendar(v1::Feature& feature) const;
  void FinishVector(v1::Vector& vector) const;

  const v1::Feature feature_;
  const v1::DataSpec& spec_;
  const int64_t id_limit_;
  const bool named_categorical_;

  int64_t values_ = 0;
  // A number's, a date's day's, or those along an array's last axis.
  std::vector<NumberStatistics> numbers_;
  // A number's, or those of a flat array.
  std::vector<GapCodes> gap_codes_;
  PlacedTexts units_;
  ValueCounts categories_;
  Shape shape_;
  std::string shape_place_;
  std::vector<int32_t> seconds_;  // The first two different ones of the day.
};

}  // namespace lockstep
