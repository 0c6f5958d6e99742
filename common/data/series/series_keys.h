// Reads the columns of data.window.group_by and order_by, which say what series
// a row belongs to, and when it happened.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/column_kind.h"
#include "common/data/features/encoding_columns.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Takes a data set's batches in order. A row's number counts the rows before it
// in all those batches. The encoding must outlive it. Not thread-safe.
class SeriesKeys {
 public:
  // The values of the group_by columns.
  using Key = std::vector<std::string>;
  struct Named {
    int32_t id;
    Key key;
  };

  explicit SeriesKeys(const v1::WindowEncoding& window) : window_(window) {}

  // Takes the next rows, whose KeyColumns() start at `first_key`. Fails for a
  // key that is missing, and for a second file if there is no order_by.
  absl::Status Read(Batch& batch, int first_key);

  // The series of each row of the last batch. Ids count up from 0 as series
  // turn up.
  const std::vector<int32_t>& ids() const { return ids_; }
  // [rows, order_by] of the last batch.
  const std::vector<SortKey>& sort_keys() const { return sort_keys_; }

  const v1::WindowEncoding& window() const { return window_; }
  // How many have been read so far.
  int64_t rows() const { return rows_; }
  int32_t series() const { return id_by_key_.size(); }
  // The series, sorted by key. Each has its commonest spelling.
  std::vector<Named> Sorted() const;
  // Tells of the spellings that were taken for one series.
  std::vector<std::string> Notes() const;
  // "sales.csv, row 12"
  std::string RowName(int64_t number) const;

 private:
  // Rows that follow one another in a file.
  struct FileRows {
    std::string file;
    int64_t first_row;
  };

  struct Spelling {
    int32_t id = 0;
    int64_t rows = 0;
  };

  absl::Status ReadGroups(Batch& batch, int first_column);
  absl::Status ReadSortKeys(Batch& batch, int column, int key);

  const v1::WindowEncoding& window_;
  int64_t rows_ = 0;
  std::map<int64_t, FileRows> file_rows_;  // By the number of the first.
  std::map<Key, Spelling> spellings_;
  std::map<Key, int32_t> id_by_key_;  // With spellings merged.
  std::vector<int32_t> ids_;
  std::vector<SortKey> sort_keys_;
};

}  // namespace lockstep
