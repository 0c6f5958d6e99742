#include "common/data/batch/list_cells.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/cells/list_text.h"

namespace lockstep {
namespace {

template <typename Lists>
CellItems ItemsOfLists(const arrow::Array& column) {
  const auto& lists = static_cast<const Lists&>(column);
  std::vector<int64_t> starts(lists.length() + 1);
  const int64_t first = lists.length() > 0 ? lists.value_offset(0) : 0;
  for (int64_t row = 0; row < lists.length(); ++row)
    starts[row + 1] = lists.value_offset(row) + lists.value_length(row) - first;
  auto all = lists.values()->Slice(first, starts.back());
  return {std::move(all), std::move(starts)};
}

}  // namespace

CellItems CellItems::Of(const std::shared_ptr<arrow::Array>& column) {
  const arrow::Type::type type = column->type_id();
  if (type == arrow::Type::LIST) return ItemsOfLists<arrow::ListArray>(*column);
  if (type == arrow::Type::LARGE_LIST)
    return ItemsOfLists<arrow::LargeListArray>(*column);
  if (type == arrow::Type::FIXED_SIZE_LIST)
    return ItemsOfLists<arrow::FixedSizeListArray>(*column);
  std::vector<int64_t> starts(column->length() + 1);
  std::iota(starts.begin(), starts.end(), 0);
  return {column, std::move(starts), false};
}

bool IsInBrackets(std::string_view text) {
  return text.starts_with('[') &&
         text.find_first_of("[]", 1) == text.size() - 1 && text.ends_with(']');
}

absl::Status ListCells::Read(const Batch& batch, int column) {
  made_.clear();
  items_.clear();
  cells_.assign(batch.rows(), {});
  const std::shared_ptr<arrow::Array> values = batch.values()->column(column);
  // Writers make up a type for a column that has no value in a file.
  if (values->null_count() == values->length()) return absl::OkStatus();
  const CellItems items = CellItems::Of(values);
  const bool arrays = batch.TypeOf(column) == ColumnType::kArray;
  if ((arrays && !items.are_lists) ||
      !arrow::compute::Cast(*items.all, arrow::utf8()).Value(&stored_).ok()) {
    if (arrays) return ReadArrays(batch, column);
    return BadInput(
        "%s, column %s: has the type %s; give it texts, or lists of texts or "
        "integers",
        batch.file(), Quoted(batch.values()->column_name(column)),
        values->type()->ToString());
  }
  const auto& texts = static_cast<const arrow::StringArray&>(*stored_);
  for (int64_t row = 0; row < batch.rows(); ++row) {
    if (values->IsNull(row)) continue;
    if (!items.are_lists) {
      if (texts.IsValid(row)) ReadText(row, texts.GetView(row));
      continue;
    }
    const size_t first = items_.size();
    for (int64_t at = items.starts[row]; at < items.starts[row + 1]; ++at)
      items_.push_back(texts.IsValid(at) ? texts.GetView(at) : "");
    cells_[row] = {true, first, items_.size() - first};
  }
  return absl::OkStatus();
}

absl::Status ListCells::ReadArrays(const Batch& batch, int column) {
  return batch.Arrays(
      column, batch.AllRows(), [&](int row, const ArrayValue& cell) {
        cells_[row] = {true, items_.size(), cell.values.size()};
        for (size_t at = 0; at < cell.values.size(); ++at) {
          const double x = cell.wide.empty() ? cell.values[at] : cell.wide[at];
          items_.emplace_back(made_.emplace_back(
              std::isnan(x) ? "" : absl::StrFormat("%.17g", x)));
        }
        return absl::OkStatus();
      });
}

void ListCells::ReadText(int64_t row, std::string_view text) {
  auto listed = ParseListText(Trim(text));
  if (!listed) {
    cells_[row].text = text;
    return;
  }
  cells_[row] = {true, items_.size(), listed->size(), text};
  for (std::string& item : *listed)
    items_.emplace_back(made_.emplace_back(std::move(item)));
}

}  // namespace lockstep
