// What Arrow's types and their extensions say of a column's values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/shape.h"
#include "common/data/cells/calendar.h"

namespace arrow {
class Array;
class DataType;
class Field;
}  // namespace arrow

namespace lockstep {

// Only reading shows what text or bytes hold.
enum class ColumnType { kText, kNumber, kTimestamp, kArray, kOther };

ColumnType TypeOfArrow(const arrow::DataType& type);
// The same, and a pandas period is a moment.
ColumnType TypeOfArrow(const arrow::Field& field);

// How Hugging Face's data sets keep an image.
bool IsStoredFile(const arrow::DataType& type);

// Of a date, time or timestamp column, without its zone.
Timestamp TimestampAt(const arrow::Array& column, int64_t row);

// A pandas period is stored as its number among those of its frequency.
class Periods {
 public:
  // Nothing if the column holds none.
  static std::optional<Periods> Of(const arrow::Field& field);

  Timestamp StartOf(int64_t number) const;

 private:
  enum Unit { kMonths, kSeconds, kTicks, kBusinessDays };

  Periods(Unit unit, int64_t size, int64_t first = 0)
      : unit_(unit), size_(size), first_(first) {}

  Unit unit_;
  int64_t size_;   // The units in a period, or the ticks in a second.
  int64_t first_;  // The units from 1970 to the start of period 0.
};

// Arrow and Ray store a tensor as a flat list.
struct TensorLayout {
  Shape stored;
  // The stored axis of each of the tensor's. Empty if they are the same.
  std::vector<int64_t> axes;
};
std::optional<TensorLayout> TensorLayoutOf(const arrow::Field& field);

}  // namespace lockstep
