#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The group_by columns, and then the order_by ones.
std::vector<std::string> KeyColumns(const v1::WindowEncoding& window);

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
  explicit SeriesIndex(const v1::WindowEncoding& window) : window_(window) {}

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
  // Exact for 64-bit counters and for times, which a double is not.
  using Rank = std::pair<int64_t, double>;
  struct Stretch {
    std::string file;
    int64_t first_row;
  };

  absl::Status AddGroups(Batch& batch, int first_column);
  absl::Status AddRanks(Batch& batch, int column, int key);
  absl::Span<const Rank> RanksOf(int64_t row) const;
  void NoteUnevenSteps(const std::vector<int32_t>& order);
  std::string Place(int64_t row) const;

  const v1::WindowEncoding& window_;
  std::map<int64_t, Stretch> stretches_;  // By first number.
  std::map<std::vector<std::string>, int32_t> ids_;
  std::vector<int32_t> series_of_;
  std::vector<Rank> ranks_;  // [rows, order_by]
  std::vector<Series> series_;
  std::vector<int32_t> positions_;
  std::vector<std::string> notes_;
};

}  // namespace lockstep
