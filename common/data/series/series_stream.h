// Time series for prediction, in memory that grows only with the number of
// series. Each series must have its oldest row first, though the rows of
// different series may be mixed. Other data needs a SeriesTable.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/features/row_encoder.h"
#include "common/data/series/series_keys.h"
#include "common/data/series/time_steps.h"

namespace lockstep {

// Finds out whether each series does have its oldest row first. The encoding
// must outlive it. Not thread-safe.
class OrderCheck {
 public:
  explicit OrderCheck(const v1::WindowEncoding& window) : keys_(window) {}

  // Takes the next rows, whose KeyColumns() start at `first_key`.
  absl::Status Add(Batch& batch, int first_key);

  const SeriesKeys& keys() const { return keys_; }
  // Names the first row that is no later than the one before it in its
  // series. Empty if there is none.
  const std::string& disorder() const { return disorder_; }
  // See TimeSteps::Notes().
  std::vector<std::string> Notes() const { return steps_.Notes(keys_); }

 private:
  SeriesKeys keys_;
  std::vector<SortKey> latest_;  // [series, order_by]
  TimeSteps steps_;
  std::string disorder_;
};

struct LastWindow {
  SeriesKeys::Key key;
  const float* rows;  // Null if the series has too few.
};

// Keeps the latest window of each series as packed rows. A window that it gives
// lasts until the next Add(). The encoding and the encoder must outlive it.
// Not thread-safe.
class SeriesStream {
 public:
  SeriesStream(const v1::WindowEncoding& window, RowEncoder& encoder)
      : encoder_(encoder),
        order_(window),
        window_values_(window.length() * encoder.layout().width()) {}

  // Returns the window before each row, or null if there is none yet. See
  // PackSeriesRows().
  absl::StatusOr<std::vector<const float*>> Add(Batch& values, Batch* labels);

  // The latest window of each series, sorted by key.
  std::vector<LastWindow> LastWindows() const;

 private:
  // Leaves the latest window of a series, and room for `more` values.
  void Trim(std::vector<float>& rows, int64_t more) const;

  RowEncoder& encoder_;
  OrderCheck order_;
  const int64_t window_values_;
  // The latest rows of each series, by its id.
  std::vector<std::vector<float>> recent_;
  // The floats in all the latest windows, which cannot be trimmed away.
  int64_t needed_values_ = 0;
};

}  // namespace lockstep
