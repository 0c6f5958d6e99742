#include "common/data/batch/cell_decoder.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "common/base/messages.h"
#include "common/data/batch/arrow_types.h"
#include "common/data/cells/canonical_text.h"

namespace lockstep {
namespace {

// Finds an earlier row with the same text, so that a column of a few categories
// is not parsed again and again. It may miss one.
class RecentRows {
 public:
  explicit RecentRows(const arrow::StringArray& texts) : texts_(texts) {
    rows_.fill(-1);
  }

  // Returns such a row, or else -1 and remembers this one.
  int64_t Exchange(int64_t row) {
    const std::string_view text = texts_.GetView(row);
    if (text.empty()) return -1;
    const size_t mix = 7 * text.size() + 31 * text.front() + 5 * text.back() +
                       text[text.size() / 2];
    int64_t& known = rows_[mix % rows_.size()];
    if (known >= 0 && texts_.GetView(known) == text) return known;
    known = row;
    return -1;
  }

 private:
  const arrow::StringArray& texts_;
  std::array<int64_t, 128> rows_;
};

}  // namespace

absl::StatusOr<absl::Span<const Cell>> CellDecoder::Cells(
    const ColumnView& column, bool typed) {
  const arrow::Array& array = *column.values;
  cells_.assign(array.length(), {});
  // Writers make up a type for a column that has no value in a file, so that
  // type must not matter.
  if (array.null_count() == array.length()) return cells_;
  const ColumnType type = TypeOfArrow(*array.type());
  switch (type) {
    case ColumnType::kText:
    case ColumnType::kNumber:
    case ColumnType::kTimestamp:
      break;
    case ColumnType::kArray:
      return column.TypeError("a single value is needed here");
    case ColumnType::kOther:
      if (array.type_id() == arrow::Type::STRUCT && array.num_fields() > 0) {
        return column.TypeError(
            absl::StrCat("its fields are columns, such as ",
                         Quoted(column.field.name() + "." +
                                array.type()->field(0)->name())));
      }
      return column.TypeError(
          "a feature is a number, text, a date, an array of numbers or an "
          "image");
  }
  if (array.type_id() == arrow::Type::STRING) {
    texts_ = column.values;
  } else if (const auto cast =
                 arrow::compute::Cast(array, arrow::utf8()).Value(&texts_);
             !cast.ok()) {
    return column.TypeError(
        cast.IsInvalid() && type == ColumnType::kText
            ? "its bytes are not UTF-8 text, a NumPy array, a PNG or a JPEG"
            : cast.message());
  }
  const auto& texts = static_cast<const arrow::StringArray&>(*texts_);
  const CellSyntax& syntax = column.syntax;
  const bool has_fractions =
      arrow::is_floating(array.type_id()) || arrow::is_decimal(array.type_id());
  respelled_.clear();
  RecentRows recent(texts);
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (texts.IsNull(row)) continue;
    if (const int64_t same = recent.Exchange(row); same >= 0) {
      cells_[row] = cells_[same];
      continue;
    }
    Cell& cell = cells_[row] = syntax.Parse(texts.GetView(row));
    // A float's NaN is a missing value even in a typed column.
    if (typed && !has_fractions && cell.text.empty())
      std::swap(cell.text, cell.missing_word);
    std::optional<std::string> canonical;
    if (!cell.IsPlainNumber()) {
      canonical = ComposedText(cell.text);
    } else if (has_fractions) {
      canonical = PlainNumber(cell.text);
    } else if (syntax.decimal_comma) {
      canonical = absl::StrReplaceAll(cell.text, {{",", "."}});
    }
    if (canonical && canonical != cell.text)
      cell.text = respelled_.emplace_front(*std::move(canonical));
  }
  return cells_;
}

absl::StatusOr<std::vector<std::string_view>> CellDecoder::Texts(
    const ColumnView& column, bool typed) {
  ABSL_ASSIGN_OR_RETURN(const auto cells, Cells(column, typed));
  std::vector<std::string_view> texts(cells.size());
  for (size_t row = 0; row < cells.size(); ++row) {
    if (cells[row].text.empty()) continue;
    texts[row] =
        cells[row].IsPlainNumber()
            ? cells[row].text
            : Trim(
                  static_cast<const arrow::StringArray&>(*texts_).GetView(row));
  }
  return texts;
}

}  // namespace lockstep
