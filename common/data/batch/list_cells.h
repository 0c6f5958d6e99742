// Reads a column whose cells may be lists, such as a row's labels or the words
// of a sentence. Its texts stay as they were written: in a list of words, NA
// and 1,5 are words like any other.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"

namespace lockstep {

// The items of a column's cells, end to end. A cell that is no list is one
// item.
struct CellItems {
  static CellItems Of(const std::shared_ptr<arrow::Array>& column);

  std::shared_ptr<arrow::Array> all;
  std::vector<int64_t> starts;  // For each row, and for the end.
  bool are_lists = true;
};

// Whether the text may be a list as Spark writes one: [a, b].
bool IsInBrackets(std::string_view text);

// It owns the texts that it returns. Not thread-safe.
class ListCells {
 public:
  // Takes stored lists, arrays, and lists that are written in a text, as
  // ['a', 'b']. Fails for a type that has no text, such as a struct.
  absl::Status Read(const Batch& batch, int column);

  bool IsList(int row) const { return cells_[row].is_list; }
  // Those of a list. One that is missing is empty.
  absl::Span<const std::string_view> Items(int row) const {
    return absl::MakeConstSpan(items_).subspan(cells_[row].first,
                                               cells_[row].count);
  }
  // The cell as it is written. It is empty for a stored list, and for no value.
  std::string_view Text(int row) const { return cells_[row].text; }

 private:
  struct ListOrText {
    bool is_list = false;
    size_t first = 0;  // In `items_`.
    size_t count = 0;
    std::string_view text;
  };

  absl::Status ReadArrays(const Batch& batch, int column);
  void ReadText(int64_t row, std::string_view text);

  std::shared_ptr<arrow::Array> stored_;
  std::deque<std::string> made_;  // The items that `stored_` does not hold.
  std::vector<std::string_view> items_;
  std::vector<ListOrText> cells_;
};

}  // namespace lockstep
