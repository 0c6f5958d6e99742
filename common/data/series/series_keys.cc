#include "common/data/series/series_keys.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/base/messages.h"
#include "common/data/cells/categories.h"
#include "common/data/columns/kind_table.h"
#include "common/data/statistics/value_counts.h"

namespace lockstep {
namespace {

absl::Status NoKeyError(const std::string& cell_name, std::string_view key) {
  return BadInput(
      "%s: is empty, but data.window.%s needs a value in every row; fill it "
      "in, or remove the row",
      cell_name, key);
}

}  // namespace

absl::Status SeriesKeys::Read(Batch& batch, int first_key) {
  ids_.clear();
  sort_keys_.resize(batch.rows() * window_.order_by_size());
  if (batch.rows() == 0) return absl::OkStatus();
  if (window_.order_by().empty() && !file_rows_.empty() &&
      file_rows_.begin()->second.file != batch.file()) {
    return BadInput(
        "data.window: %s and %s are two files, whose names need not be in the "
        "order of time; set data.window.order_by to the column that "
        "says when a row is",
        file_rows_.begin()->second.file, batch.file());
  }
  for (int64_t row = 0; row < batch.rows(); ++row) {
    const int64_t number = batch.RowNumber(row);
    if (row == 0 || number != batch.RowNumber(row - 1) + 1)
      file_rows_[rows() + row] = {std::string(batch.file()), number};
  }
  const int first_sort_key = first_key + window_.group_by_size();
  rows_ += batch.rows();
  for (int key = 0; key < window_.order_by_size(); ++key)
    ABSL_RETURN_IF_ERROR(ReadSortKeys(batch, first_sort_key + key, key));
  return ReadGroups(batch, first_key);
}

absl::Status SeriesKeys::ReadGroups(Batch& batch, int first_column) {
  std::vector<Key> keys(batch.rows());
  for (int column = first_column;
       column < first_column + window_.group_by_size(); ++column) {
    const bool typed = batch.IsTyped(column);
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
    for (int64_t row = 0; row < batch.rows(); ++row) {
      if (cells[row].text.empty()) {
        absl::Status error = NoKeyError(batch.Place(row, column), "group_by");
        return BadInput(
            "%s; a name such as NA belongs under data.csv.not_missing",
            error.message());
      }
      keys[row].emplace_back(CategoryName(cells[row].text, typed));
    }
  }
  for (Key& key : keys) {
    Spelling& spelling = spellings_[key];
    if (spelling.rows++ == 0) {
      if (window_.merge_spellings())
        std::ranges::transform(key, key.begin(), SpellingKey);
      spelling.id =
          id_by_key_.try_emplace(std::move(key), series()).first->second;
    }
    ids_.push_back(spelling.id);
  }
  return absl::OkStatus();
}

std::vector<SeriesKeys::Named> SeriesKeys::Sorted() const {
  std::vector<std::pair<int64_t, const Key*>> commonest(series());
  for (const auto& [key, spelling] : spellings_) {
    if (spelling.rows > commonest[spelling.id].first)
      commonest[spelling.id] = {spelling.rows, &key};
  }
  std::vector<Named> sorted;
  sorted.reserve(series());
  for (const auto& [key, id] : id_by_key_)
    sorted.push_back({id, *commonest[id].second});
  return sorted;
}

std::vector<std::string> SeriesKeys::Notes() const {
  if (std::ssize(spellings_) == series()) return {};
  std::vector<std::string> notes;
  for (int column = 0; column < window_.group_by_size(); ++column) {
    ValueCounts names;
    for (const auto& [key, spelling] : spellings_)
      names.Add(key[column], spelling.rows);
    if (const std::string joined = names.JoinSpellings(/*spellings=*/true);
        !joined.empty())
      notes.push_back(SpellingsNote(window_.group_by(column), joined));
  }
  return notes;
}

absl::Status SeriesKeys::ReadSortKeys(Batch& batch, int column, int key) {
  const v1::Feature& feature = window_.order_by(key);
  ABSL_ASSIGN_OR_RETURN(const std::vector<SortKey> keys,
                        KindOf(feature).SortKeys(feature, batch, column));
  if (std::ssize(keys) < batch.rows())
    return NoKeyError(batch.Place(keys.size(), column), "order_by");
  for (size_t row = 0; row < keys.size(); ++row)
    sort_keys_[row * window_.order_by_size() + key] = keys[row];
  return absl::OkStatus();
}

std::string SeriesKeys::RowName(int64_t number) const {
  const auto& [first, rows] = *std::prev(file_rows_.upper_bound(number));
  return absl::StrFormat("%s, row %d", rows.file,
                         rows.first_row + number - first);
}

}  // namespace lockstep
