// Finds the row of sums that spreadsheets and reports put below a table.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/csv/csv_rows.h"

namespace lockstep {

class TotalFinder {
 public:
  TotalFinder(int columns, bool decimal_comma)
      : decimal_comma_(decimal_comma), middle_(columns) {}

  // Takes the next row that is neither blank nor the header.
  void Add(const TextRows& rows, int64_t row, int64_t number);
  int64_t rows() const { return rows_; }

  // After only the top and the end of a file: whether all its rows are worth
  // adding up.
  bool MayHaveTotal() const;

  // After all rows: whether the last holds the totals of the others. Fails if
  // it may, or if totals stand where they cannot be left out.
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
    double largest = 0;  // By size.
    int64_t terms = 0;   // Other than 0.
    int64_t empty = 0;
  };
  using Columns = std::vector<Column>;
  enum Verdict { kData, kDoubtful, kOfSubtotals, kTotal };

  static void AddUp(const Row& row, Columns& columns);
  // `few_rows_prove` lets a row without a name be the total of under ten.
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
