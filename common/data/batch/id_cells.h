// Reads the cells of a column under `ids`. An id is a text that never passes
// through a float, and is the same whatever the file's format: 7 in a CSV file,
// the integer 7 and the float 7.0 are all "7".
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"

namespace lockstep {

// Not thread-safe. What it returns lasts until the next Read().
class IdCells {
 public:
  // A cell has one id or, if it is a list or there is a `separator`, several.
  // Fails for a float that is too large to have kept all its digits.
  absl::Status Read(const Batch& batch, int column, std::string_view separator);

  // Whether the file stores the column as lists, or has one written in a cell.
  bool are_lists() const { return are_lists_; }
  // Empty for a missing value.
  absl::Span<const std::string_view> Of(int row) const {
    return absl::MakeConstSpan(ids_).subspan(starts_[row],
                                             starts_[row + 1] - starts_[row]);
  }
  // The word, such as NA, if that is how the row's missing value was written.
  std::string_view MissingWord(int row) const {
    return stored_as_lists_ ? "" : cells_[row].missing_word;
  }

 private:
  absl::Status Add(std::string_view text);
  absl::Status AddCell(std::string_view text, std::string_view separator);

  CellSyntax syntax_;
  // The column, or the items of all its lists.
  std::optional<Batch> items_;
  absl::Span<const Cell> cells_;
  bool are_lists_ = false;
  bool stored_as_lists_ = false;
  bool written_as_text_ = false;    // As in a CSV file, whatever its type was.
  std::deque<std::string> listed_;  // The items of the lists in cells.
  std::vector<std::string_view> ids_;
  std::vector<size_t> starts_;  // In `ids_`, for each row and for the end.
};

}  // namespace lockstep
