#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The group_by columns, and then the order_by ones.
std::vector<std::string> KeyColumns(const v1::WindowEncoding& window);

// Reads which series each row is of, and when. A row's number is where the
// files have it. The encoding must outlive it.
class SeriesKeys {
 public:
  // Exact for 64-bit counters and for times, which a double is not.
  using Rank = std::pair<int64_t, double>;

  // The values of the group_by columns.
  using Key = std::vector<std::string>;
  struct Named {
    int32_t id;
    Key key;
  };

  explicit SeriesKeys(const v1::WindowEncoding& window) : window_(window) {}

  // Takes the next rows, whose KeyColumns() start at `first_key`.
  absl::Status Read(Batch& batch, int first_key);

  // These two are of the last batch. Ids count up from 0 as series turn up.
  const std::vector<int32_t>& ids() const { return ids_; }
  const std::vector<Rank>& ranks() const { return ranks_; }  // [rows, order_by]

  const v1::WindowEncoding& window() const { return window_; }
  int64_t rows() const { return rows_; }
  int32_t series() const { return id_by_key_.size(); }
  // Sorted by key. Each has its commonest spelling.
  std::vector<Named> Sorted() const;
  // Of spellings that were taken for one series.
  std::vector<std::string> Notes() const;
  std::string Place(int64_t number) const;

 private:
  struct Stretch {
    std::string file;
    int64_t first_row;
  };

  struct Spelling {
    int32_t id = 0;
    int64_t rows = 0;
  };

  absl::Status ReadGroups(Batch& batch, int first_column);
  absl::Status ReadRanks(Batch& batch, int column, int key);

  const v1::WindowEncoding& window_;
  int64_t rows_ = 0;
  std::map<int64_t, Stretch> stretches_;  // By first number.
  std::map<Key, Spelling> spellings_;
  std::map<Key, int32_t> id_by_key_;  // With spellings merged.
  std::vector<int32_t> ids_;
  std::vector<Rank> ranks_;
};

// Counts the steps in time between the rows of series, to tell where rows seem
// to be missing.
class StepTally {
 public:
  // A step that leads to the row with that `number`.
  void Add(const SeriesKeys::Rank& from, const SeriesKeys::Rank& to,
           int64_t number);
  // Its own, after those of the `keys`.
  std::vector<std::string> Notes(const SeriesKeys& keys) const;

 private:
  std::map<double, int64_t> counts_;  // By size.
  int64_t steps_ = 0;
  std::pair<double, int64_t> furthest_;  // And the row that it leads to.
};

}  // namespace lockstep
