// Writes tables of predictions as CSV or Parquet: columns that were read from
// the input, followed by columns that were computed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"

namespace arrow {
class Status;
}

namespace lockstep {

// A part of a text, such as an entity. `start` and `end` count characters.
struct TextSpan {
  std::string text;
  std::string type;
  int64_t start = 0;
  int64_t end = 0;
  float score = 0;
};

// A column to put after a batch's own, with a value for each row.
struct AddedColumn {
  // In these two, each row's list has a length of its own.
  using NameLists = std::vector<std::vector<std::string>>;
  using SpanLists = std::vector<std::vector<TextSpan>>;

  std::string name;
  std::variant<std::vector<float>, std::vector<double>,
               std::vector<std::string>, std::vector<int64_t>, NameLists,
               SpanLists>
      values;
  // Zero for a row whose value is missing. Empty if none is.
  std::vector<uint8_t> present;
  // If above 0, each row is a list of this many numbers.
  int width = 0;
  // Whether the lists' type states their size. None can then be missing.
  bool fixed_size = false;
};

// Writes batches, which must all have the same columns, as one table. Not
// thread-safe.
class TableWriter {
 public:
  // Receives the file's bytes, in order.
  using Sink = std::function<absl::Status(std::string_view)>;

  struct CsvStyle {
    char delimiter = ',';
    bool decimal_comma = false;
    // Puts ' before text that a spreadsheet would run as a formula.
    bool guard_formulas = true;
  };

  static std::unique_ptr<TableWriter> Csv(Sink sink, const CsvStyle& style);
  static std::unique_ptr<TableWriter> Parquet(Sink sink);
  virtual ~TableWriter() = default;

  absl::Status Write(const Batch& batch, absl::Span<const AddedColumn> added);
  // Writes rows that have no other columns.
  absl::Status Write(absl::Span<const AddedColumn> columns);

  // Finishes the file. At least one batch must have been written.
  virtual absl::Status Close() = 0;

  // How many values CsvStyle::guard_formulas has changed.
  virtual int64_t guarded() const { return 0; }

 protected:
  // Any error of Arrow's becomes Internal.
  static absl::Status FromArrow(const arrow::Status& status);

 private:
  virtual absl::Status WriteRows(const arrow::RecordBatch& rows) = 0;
};

}  // namespace lockstep
