// Sorts Arrow's many types into the few that lockstep tells apart, and reads
// the extension types that pandas, Ray and Hugging Face put into Parquet files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/shape.h"
#include "common/data/cells/timestamp.h"

namespace arrow {
class Array;
class DataType;
class Field;
}  // namespace arrow

namespace lockstep {

// What a schema says about a column. kText covers strings, bytes and booleans,
// whose values may still turn out to be numbers, dates or images.
enum class ColumnType { kText, kNumber, kTimestamp, kArray, kOther };

ColumnType TypeOfArrow(const arrow::DataType& type);
// Also knows pandas periods, which are kTimestamp.
ColumnType TypeOfArrow(const arrow::Field& field);

// Whether it is struct{bytes, path}, in which Hugging Face's data sets keep an
// image.
bool IsStoredFile(const arrow::DataType& type);

// The value in a column of dates, times or timestamps. It ignores the column's
// zone.
Timestamp TimestampAt(const arrow::Array& column, int64_t row);

// Decodes a column of pandas periods, such as months. Each is stored as the
// number of periods since 1970, and the frequency is in the metadata.
class Periods {
 public:
  // Returns nothing if the column does not hold periods of a known frequency.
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

// Arrow and Ray store a tensor as a flat list, with its shape in the schema.
struct TensorLayout {
  Shape stored;
  // For each axis of the tensor, the stored axis. Empty if the order is the
  // same.
  std::vector<int64_t> axes;
};
std::optional<TensorLayout> TensorLayoutOf(const arrow::Field& field);

}  // namespace lockstep
