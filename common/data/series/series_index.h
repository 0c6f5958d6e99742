// Sorts the rows of a data set into time series, from their keys alone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "common/data/series/series_keys.h"

namespace lockstep {

struct Series {
  // The values of the group_by columns.
  std::vector<std::string> key;
  // Its rows have the positions from `begin` to before `end`.
  int64_t begin = 0;
  int64_t end = 0;
};

// A row's number is where the files have it. Its position is where it belongs:
// the series follow one another, sorted by their keys, and each has its oldest
// row first. The encoding must outlive it. Not thread-safe.
class SeriesIndex {
 public:
  explicit SeriesIndex(const v1::WindowEncoding& window) : keys_(window) {}

  // Takes the next rows, whose KeyColumns() start at `first_key`.
  absl::Status Add(Batch& batch, int first_key);
  // Call it once, after the last Add(). Fails if two rows of a series are at
  // the same time.
  absl::Status Sort();

  int64_t rows() const { return std::ssize(series_of_); }
  const std::vector<Series>& series() const { return series_; }
  // Each row's position, by its number.
  const std::vector<int32_t>& positions() const { return positions_; }
  // See TimeSteps::Notes().
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  absl::Span<const SortKey> SortKeysOf(int64_t row) const;

  SeriesKeys keys_;
  std::vector<int32_t> series_of_;
  std::vector<SortKey> sort_keys_;  // [rows, order_by]
  std::vector<Series> series_;
  std::vector<int32_t> positions_;
  std::vector<std::string> notes_;
};

}  // namespace lockstep
