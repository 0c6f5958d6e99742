#include "common/data/batch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "arrow/record_batch.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

absl::StatusOr<std::shared_ptr<arrow::Array>> Cast(
    const arrow::Array& column, const std::shared_ptr<arrow::DataType>& type) {
  arrow::compute::CastOptions options;
  options.allow_float_truncate = true;
  auto result = arrow::compute::Cast(column, type, options);
  if (!result.ok())
    return absl::InvalidArgumentError(result.status().message());
  return *std::move(result);
}

}  // namespace

Batch::Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
             int64_t first_row, const CellSyntax& syntax)
    : values_(std::move(values)),
      file_(file),
      first_row_(first_row),
      syntax_(syntax) {}

int64_t Batch::rows() const { return values_->num_rows(); }

Batch Batch::Slice(int64_t begin, int64_t count) const {
  return Batch(values_->Slice(begin, count), file_, first_row_ + begin,
               syntax_);
}

absl::StatusOr<absl::Span<const Cell>> Batch::Cells(int column,
                                                    bool with_text) {
  const std::shared_ptr<arrow::Array> array = values_->column(column);
  const arrow::DataType* type = array->type().get();
  if (type->id() == arrow::Type::DICTIONARY)
    type = static_cast<const arrow::DictionaryType*>(type)->value_type().get();
  const arrow::Type::type id = type->id();

  cells_.assign(rows(), {});
  absl::Status status =
      absl::InvalidArgumentError("only numbers, text and booleans can be used");
  if (arrow::is_numeric(id) && !with_text) {
    status = ReadNumbers(*array);
  } else if (arrow::is_numeric(id) || arrow::is_decimal(id) ||
             arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) ||
             id == arrow::Type::BOOL || id == arrow::Type::NA) {
    status = ReadTexts(*array);
  }
  if (status.ok()) return cells_;
  return BadInput(
      "%s, column %s: cannot use its type, %s (%s); convert it, or list it "
      "under data.ignore",
      file_, Quoted(values_->column_name(column)), Printable(type->ToString()),
      status.message());
}

absl::Status Batch::ReadNumbers(const arrow::Array& column) {
  const auto cast = Cast(column, arrow::float64());
  if (!cast.ok()) return cast.status();
  const auto& numbers = static_cast<const arrow::DoubleArray&>(**cast);
  for (int64_t row = 0; row < numbers.length(); ++row) {
    if (numbers.IsValid(row))
      cells_[row].number = static_cast<float>(numbers.Value(row));
    if (std::ranges::count(syntax_.missing_numbers, cells_[row].number) > 0)
      cells_[row] = {};
    // An error will want to quote it.
    if (std::isinf(cells_[row].number)) return ReadTexts(column);
  }
  return absl::OkStatus();
}

absl::Status Batch::ReadTexts(const arrow::Array& column) {
  const auto cast = Cast(column, arrow::utf8());
  if (!cast.ok()) return cast.status();
  texts_ = *cast;
  const auto& texts = static_cast<const arrow::StringArray&>(*texts_);
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (texts.IsValid(row)) cells_[row] = syntax_.Parse(texts.GetView(row));
  }
  return absl::OkStatus();
}

std::string Batch::Place(int64_t row, int column) const {
  return absl::StrFormat("%s, row %d, column %s", file_, first_row_ + row,
                         Quoted(values_->column_name(column)));
}

absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix) {
  if (absl::StrContains(text, ',') &&
      CellSyntax{.decimal_comma = true}.Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s is not a number; if its comma is a decimal mark set data.csv.decimal: ",", and if it groups thousands remove it)",
        place, Quoted(text));
  }
  if (CellSyntax().Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s has a point, but data.csv.decimal is ","; write numbers one way, without thousands marks)",
        place, Quoted(text));
  }
  if (IsFormattedNumber(text)) {
    return BadInput(
        "%s: %s is not a plain number; write it like -1234.5, without currency "
        "or percent signs and thousands marks%s%s",
        place, Quoted(text), other_fix.empty() ? "" : ", or ", other_fix);
  }
  double huge = 0;
  return BadInput(
      "%s: %s is %s; correct it, %slist it under data.csv.missing%s%s", place,
      Quoted(text),
      absl::SimpleAtod(text, &huge) ? "not a finite float32 number"
                                    : "not a number",
      other_fix.empty() ? "or " : "", other_fix.empty() ? "" : ", or ",
      other_fix);
}

}  // namespace lockstep
