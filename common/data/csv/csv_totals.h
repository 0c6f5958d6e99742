// Detects the row of totals that spreadsheets and reports put below a table. As
// a row of data, it would be one huge outlier in every column.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/csv/csv_rows.h"

namespace lockstep {

// Takes the rows of a file in order. It keeps the first and the last few, which
// may be totals, and only the sums of the others.
class TotalFinder {
 public:
  TotalFinder(int columns, bool decimal_comma)
      : decimal_comma_(decimal_comma), middle_(columns) {}

  // Takes the next row that is neither blank nor the header. `number` is its
  // row number in the file.
  void Add(const TextRows& rows, int64_t row, int64_t number);
  int64_t rows() const { return rows_; }

  // Call it after adding only the first and last rows of a file. If it is
  // false, the file has no total and the other rows need not be read.
  bool MayHaveTotal() const;

  // Call it after adding all rows. Returns whether the last one holds the
  // totals of the others. It is InvalidArgument if that is in doubt, or if
  // there are totals in another row, which cannot be left out.
  absl::StatusOr<bool> EndsInTotal(const std::string& path) const;

 private:
  struct Row {
    int64_t number = 0;
    std::vector<double> amounts;  // NaN where there is no number.
    std::vector<bool> filled;
    std::string name;  // Such as "Total".
  };
  struct Column {
    double sum = 0;
    double absolute_sum = 0;
    double largest = 0;  // By absolute value.
    int64_t terms = 0;   // The numbers other than 0.
    int64_t empty = 0;
  };
  using Columns = std::vector<Column>;
  enum Verdict { kData, kDoubtful, kTotalOfSubtotals, kTotal };

  static void AddUp(const Row& row, Columns& columns);
  // Compares a row with the sums of the `others`. With `few_rows_prove`, even a
  // row that is not called "Total" can be the total of fewer than ten rows.
  Verdict Judge(const Row& row, const Columns& others,
                bool few_rows_prove) const;

  const bool decimal_comma_;
  std::optional<Row> first_;
  Columns middle_;
  std::deque<Row> last_;
  int64_t rows_ = 0;
  int64_t named_rows_ = 0;
};

}  // namespace lockstep
