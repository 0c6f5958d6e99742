// Cuts the input files of a time-series model into windows. The window of a row
// is the rows just before it in its series, from which the model predicts it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/scoring/input_files.h"
#include "common/data/series/series_stream.h"
#include "common/data/series/series_table.h"

namespace lockstep::client {

// Which labels are read. See label_columns.h.
enum class SeriesLabels { kNone, kOwnPast, kAll };

// Reads all the files into `table`, and sorts it.
absl::Status ReadSeries(const InputFiles& inputs, const RowEncoder& encoder,
                        SeriesLabels labels, SeriesTable& table);

// It streams the files if each series is in the order of time, and otherwise
// sorts them in memory. Call either ForEachRow() or LastWindows(), and only
// once.
class SeriesInput {
 public:
  // Gets the `kept` columns of some rows, and the window before each row. That
  // is null for a row with too few before it.
  using Visitor = absl::FunctionRef<absl::Status(
      const Batch& kept, std::vector<const float*> windows)>;

  // Both must outlive it.
  SeriesInput(const InputFiles& inputs, RowEncoder& encoder)
      : inputs_(inputs), encoder_(encoder) {}

  // Visits the rows in the order of the files.
  absl::Status ForEachRow(const std::vector<std::string>& kept, Visitor visit);
  // Returns the window that ends each series, sorted by the series' keys.
  absl::StatusOr<std::vector<LastWindow>> LastWindows();

 private:
  // Checks the order of the rows, and then creates `stream_` or fills `table_`.
  absl::Status Prepare();
  const float* WindowEndingAt(int64_t position, const Series& series) const;

  const InputFiles& inputs_;
  RowEncoder& encoder_;
  std::unique_ptr<SeriesStream> stream_;
  std::unique_ptr<SeriesTable> table_;
};

}  // namespace lockstep::client
