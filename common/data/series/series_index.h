#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "common/data/series/series_keys.h"

namespace lockstep {

struct Series {
  std::vector<std::string> key;
  // Its rows' positions.
  int64_t begin = 0;
  int64_t end = 0;
};

// Puts rows into series and into order. A row's number is where the files have
// it, and its position where it belongs: series by series, sorted by their
// keys. The encoding must outlive it.
class SeriesIndex {
 public:
  explicit SeriesIndex(const v1::WindowEncoding& window) : keys_(window) {}

  // Takes the next rows, whose KeyColumns() start at `first_key`.
  absl::Status Add(Batch& batch, int first_key);
  // Fails if two rows of a series have the same place in its order.
  absl::Status Sort();

  int64_t rows() const { return std::ssize(series_of_); }
  const std::vector<Series>& series() const { return series_; }
  // By number.
  const std::vector<int32_t>& positions() const { return positions_; }
  // Of times that are not evenly spaced.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  absl::Span<const SeriesKeys::Rank> RanksOf(int64_t row) const;

  SeriesKeys keys_;
  std::vector<int32_t> series_of_;
  std::vector<SeriesKeys::Rank> ranks_;  // [rows, order_by]
  std::vector<Series> series_;
  std::vector<int32_t> positions_;
  std::vector<std::string> notes_;
};

}  // namespace lockstep
