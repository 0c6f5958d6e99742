#include "common/data/batch/batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "arrow/extension_type.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/arrays/array_column.h"
#include "common/data/cells/spelling.h"
#include "common/data/cells/time_zone.h"

namespace lockstep {
namespace {

using arrow::Type;

// For the casts that cannot fail.
std::shared_ptr<arrow::Array> Convert(
    const arrow::Array& column, const std::shared_ptr<arrow::DataType>& type) {
  return *arrow::compute::Cast(column, type,
                               arrow::compute::CastOptions::Unsafe());
}

template <typename Array>
void Gather(const arrow::Array& column, Rows rows,
            std::vector<double>& numbers) {
  const auto* const values = static_cast<const Array&>(column).raw_values();
  for (size_t i = 0; i < rows.size(); ++i) numbers[i] = values[rows[i]];
  for (size_t i = 0; column.null_count() > 0 && i < rows.size(); ++i) {
    if (column.IsNull(rows[i])) numbers[i] = NAN;
  }
}

// Applies data.csv.missing. Returns the place of a number that float32 cannot
// hold, if any.
template <typename Number>
std::optional<size_t> MarkGaps(const CellSyntax& syntax,
                               std::vector<Number>& numbers) {
  for (const float marker : syntax.missing_numbers) {
    std::ranges::replace_if(
        numbers, [&](float number) { return number == marker; }, NAN);
  }
  const auto is_infinite = [](float number) {
    return std::abs(number) == INFINITY;
  };
  // Counting has no early exit, so it runs on vectors.
  if (std::ranges::count_if(numbers, is_infinite) == 0) return std::nullopt;
  return std::ranges::find_if(numbers, is_infinite) - numbers.begin();
}

absl::Status NotADateError(std::string_view place, std::string_view text,
                           std::optional<v1::DateOrder> order) {
  if (ParseTimestamp(text, v1::DAY_FIRST) ||
      ParseTimestamp(text, v1::MONTH_FIRST)) {
    return BadInput(
        "%s: the date %s %s; write all dates one way, and set "
        "data.csv.date_order to day_first, month_first or year_first",
        place, Quoted(text),
        order ? "is not " + OrderName(*order) : "needs an order");
  }
  return BadInput(
      "%s: %s is not a date or a time; write it like 2026-03-01 14:05, list it "
      "under data.csv.missing, or name the column under data.categorical",
      place, Quoted(text));
}

}  // namespace

Batch::Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
             int64_t first_row, const CellSyntax& syntax)
    : values_(std::move(values)),
      file_(file),
      first_row_(first_row),
      syntax_(&syntax) {}

int64_t Batch::rows() const { return values_->num_rows(); }

std::vector<int> Batch::AllRows() const {
  std::vector<int> all(rows());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Batch Batch::Slice(int64_t begin, int64_t count) const {
  Batch slice = With(values_->Slice(begin, count));
  slice.first_row_ += begin;
  return slice;
}

Batch Batch::With(std::shared_ptr<arrow::RecordBatch> values) const {
  Batch same(std::move(values), file_, first_row_, *syntax_);
  same.row_numbers_ = row_numbers_;
  same.version_ = version_;
  return same;
}

void Batch::SetRowNumbers(std::vector<int64_t> numbers) {
  row_numbers_ = std::make_shared<std::vector<int64_t>>(std::move(numbers));
  first_row_ = 0;
}

Batch Batch::Only(const std::vector<int>& columns) const {
  return With(*values_->SelectColumns(columns));
}

std::shared_ptr<arrow::Array> Batch::Column(int column) const {
  std::shared_ptr<arrow::Array> array = values_->column(column);
  if (array->type_id() == Type::EXTENSION)
    return static_cast<const arrow::ExtensionArray&>(*array).storage();
  if (IsStoredFile(*array->type()))
    return *static_cast<const arrow::StructArray&>(*array).GetFlattenedField(0);
  if (array->type_id() != Type::DICTIONARY) return array;
  const auto& indexed = static_cast<const arrow::DictionaryArray&>(*array);
  return arrow::compute::Cast(indexed, indexed.dictionary()->type())
      .ValueOr(array);
}

std::optional<Declared> Batch::DeclaredAs(int column) const {
  const auto found = syntax_->declared.find(values_->column_name(column));
  if (version_ < 2 || found == syntax_->declared.end()) return std::nullopt;
  return found->second;
}

bool Batch::IsTyped(int column) const {
  return DeclaredAs(column) == Declared::kString || IsCategorical(column);
}

bool Batch::IsCategorical(int column) const {
  return DeclaredAs(column) == Declared::kCategory;
}

std::string Batch::ZoneOf(int column) const {
  if (DeclaredAs(column) == Declared::kUtc) return "UTC";
  const std::shared_ptr<arrow::DataType> type = Column(column)->type();
  return type->id() == Type::TIMESTAMP
             ? static_cast<const arrow::TimestampType&>(*type).timezone()
             : "";
}

ColumnType Batch::TypeOf(int column) const {
  const ColumnType type = TypeOfArrow(*values_->schema()->field(column));
  return type == ColumnType::kText && HoldsArrays(*Column(column))
             ? ColumnType::kArray
             : type;
}

absl::Status Batch::TypeError(int column, std::string_view why) const {
  return BadInput(
      "%s, column %s: cannot use its type, %s (%s); convert it, or list it "
      "under data.ignore",
      file_, Quoted(values_->column_name(column)),
      Printable(values_->column(column)->type()->ToString()), why);
}

absl::StatusOr<absl::Span<const Cell>> Batch::Cells(int column) {
  return ReadCells(column, IsTyped(column));
}

absl::StatusOr<absl::Span<const Cell>> Batch::ReadCells(int column,
                                                        bool typed) {
  const std::shared_ptr<arrow::Array> array = Column(column);
  cells_.assign(rows(), {});
  // Writers make up a type for a part in which a column has no value.
  if (array->null_count() == array->length()) return cells_;
  if (const ColumnType type = TypeOfArrow(*array->type());
      type == ColumnType::kArray || type == ColumnType::kOther) {
    return TypeError(column, type == ColumnType::kArray
                                 ? "a single value is needed here"
                                 : "a feature is a number, text, a date, an "
                                   "array of numbers or an image");
  }
  if (const auto cast =
          arrow::compute::Cast(*array, arrow::utf8()).Value(&texts_);
      !cast.ok()) {
    return TypeError(
        column,
        cast.IsInvalid() && TypeOfArrow(*array->type()) == ColumnType::kText
            ? "its bytes are not UTF-8 text, a NumPy array, a PNG or a JPEG"
            : cast.message());
  }
  const auto& texts = static_cast<const arrow::StringArray&>(*texts_);
  const bool has_fractions = arrow::is_floating(array->type_id()) ||
                             arrow::is_decimal(array->type_id());
  respelled_.clear();
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (texts.IsNull(row)) continue;
    Cell& cell = cells_[row] = syntax_->Parse(texts.GetView(row));
    if (typed && !has_fractions && cell.text.empty())
      std::swap(cell.text, cell.gap_word);
    std::optional<std::string> plain;
    if (!cell.IsPlainNumber()) {
      plain = ComposedText(cell.text);
    } else if (has_fractions) {
      plain = PlainNumber(cell.text);
    } else if (syntax_->decimal_comma) {
      plain = absl::StrReplaceAll(cell.text, {{",", "."}});
    }
    if (plain && plain != cell.text)
      cell.text = respelled_.emplace_front(*std::move(plain));
  }
  return cells_;
}

absl::StatusOr<std::vector<std::string_view>> Batch::Texts(int column) {
  ABSL_ASSIGN_OR_RETURN(const auto cells, Cells(column));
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

absl::StatusOr<absl::Span<const double>> Batch::Numbers(
    int column, Rows rows, std::string_view other_fix) {
  const std::shared_ptr<arrow::Array> array = Column(column);
  numbers_.resize(rows.size());
  units_ = {};
  if (arrow::is_numeric(array->type_id())) {
    array->type_id() == Type::FLOAT
        ? Gather<arrow::FloatArray>(*array, rows, numbers_)
        : Gather<arrow::DoubleArray>(*Convert(*array, arrow::float64()), rows,
                                     numbers_);
    // An infinity may be listed as a gap, and else an error will quote it.
    if (!MarkGaps(*syntax_, numbers_)) {
      const auto first = std::ranges::find_if(
          numbers_, [](double number) { return std::abs(number) > 0; });
      if (first != numbers_.end()) {
        units_.Note(
            "", [&] { return Place(rows[first - numbers_.begin()], column); });
      }
      return numbers_;
    }
  }
  ABSL_ASSIGN_OR_RETURN(const auto cells, ReadCells(column, /*typed=*/false));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Cell& cell = cells[rows[i]];
    numbers_[i] = cell.number;
    if (cell.IsNumber() && cell.number != 0)
      units_.Note(cell.unit, [&] { return Place(rows[i], column); });
    if (!cell.IsWord()) continue;
    const std::string_view flag = CategoryKey(cell.text);
    if (flag != "true" && flag != "false")
      return NotANumberError(Place(rows[i], column), cell.text, other_fix);
    numbers_[i] = flag == "true";
  }
  return numbers_;
}

absl::StatusOr<std::vector<Timestamp>> Batch::StoredTimestamps(
    int column, Rows rows) const {
  const std::shared_ptr<arrow::Array> array = Column(column);
  std::vector<Timestamp> moments(rows.size());
  if (const auto periods = Periods::Of(*values_->schema()->field(column))) {
    const auto& numbers = static_cast<const arrow::Int64Array&>(*array);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (numbers.IsValid(rows[i]))
        moments[i] = periods->StartOf(numbers.Value(rows[i]));
    }
    return moments;
  }
  const std::string name = ZoneOf(column);
  const auto zone = name.empty() ? std::nullopt : TimeZone::Find(name);
  if (!name.empty() && !zone)
    return TypeError(column, "its time zone is unknown");
  for (size_t i = 0; i < rows.size(); ++i) {
    Timestamp& moment = moments[i] = TimestampAt(*array, rows[i]);
    if (zone && moment.second)
      moment.offset = zone->OffsetAt(moment.UnixSeconds());
  }
  return moments;
}

absl::StatusOr<std::vector<Timestamp>> Batch::Timestamps(
    int column, Rows rows, const v1::Calendar& calendar) {
  if (TypeOf(column) == ColumnType::kTimestamp)
    return StoredTimestamps(column, rows);
  std::optional<v1::DateOrder> order = syntax_->date_order;
  if (!order && calendar.has_order()) order = calendar.order();
  ABSL_ASSIGN_OR_RETURN(const auto cells, ReadCells(column, /*typed=*/false));
  std::vector<Timestamp> moments(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Cell& cell = cells[rows[i]];
    if (!cell.IsWord() && !cell.IsNumber()) continue;
    std::optional<Timestamp> moment;
    if (calendar.spreadsheet() && cell.IsNumber())
      moment = Timestamp::FromSpreadsheet(cell.number);
    if (calendar.dotted_times()) moment = ParseDottedTime(cell.text);
    if (!moment) moment = ParseTimestamp(cell.text, order);
    if (!moment) return NotADateError(Place(rows[i], column), cell.text, order);
    moments[i] = *moment;
  }
  return moments;
}

absl::Status Batch::Arrays(
    int column, Rows rows,
    absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit) const {
  const ArrayColumn cells(Column(column), /*key_is_alpha=*/version_ < 2);
  const std::optional<TensorLayout> tensor =
      version_ < 2 ? std::nullopt
                   : TensorLayoutOf(*values_->schema()->field(column));
  ArrayValue value;
  for (int i = 0; i < std::ssize(rows); ++i) {
    const absl::StatusOr<bool> present = cells.Read(rows[i], value);
    if (!present.ok()) {
      return BadInput("%s: %s", Place(rows[i], column),
                      present.status().message());
    }
    if (!*present) continue;
    if (tensor && !tensor->stored.empty() &&
        ElementCount(tensor->stored) == value.values.size()) {
      value.shape = tensor->stored;
      if (!tensor->axes.empty()) value.Transpose(tensor->axes);
    }
    if (!syntax_->missing_numbers.empty()) MarkGaps(*syntax_, value.wide);
    if (const auto infinity = MarkGaps(*syntax_, value.values)) {
      return BadInput(
          "%s: its value %d is not a finite float32 number; correct it",
          Place(rows[i], column), *infinity + 1);
    }
    ABSL_RETURN_IF_ERROR(visit(i, value));
  }
  return absl::OkStatus();
}

std::string Batch::Place(int64_t row, int column) const {
  return absl::StrFormat("%s, row %d, column %s", file_, RowNumber(row),
                         Quoted(values_->column_name(column)));
}

absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix) {
  if (const auto number = ParseFormattedNumber(text, /*decimal_comma=*/false);
      number && number->doubtful) {
    return BadInput(
        R"(%s: the comma in %s may group thousands or be a decimal mark; set data.csv.decimal: "." if it is the first, and "," if it is the second)",
        place, Quoted(text));
  }
  if (absl::StrContains(text, ',') &&
      CellSyntax{.decimal_comma = true}.Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s is not a number; if its comma is a decimal mark, set data.csv.decimal: ",")",
        place, Quoted(text));
  }
  if (const auto number = ParseFormattedNumber(text, /*decimal_comma=*/true);
      number && number->doubtful) {
    return BadInput(
        R"(%s: %s has a point, but other numbers have decimal commas; set data.csv.decimal: "," if it groups thousands, and else write numbers one way)",
        place, Quoted(text));
  }
  if (CellSyntax().Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s has a point, but data.csv.decimal is ","; write numbers one way)",
        place, Quoted(text));
  }
  if (IsFormattedNumber(text)) {
    return BadInput(
        "%s: %s is not a number as lockstep reads them; write it like "
        "-1234.5%s%s",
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

template <typename Number>
absl::Status CheckIds(absl::Span<const Number> numbers, int64_t limit,
                      absl::FunctionRef<std::string(size_t)> place_of) {
  for (size_t i = 0; limit > 0 && i < numbers.size(); ++i) {
    if (std::isnan(numbers[i]) || (numbers[i] >= 0 && numbers[i] < limit &&
                                   numbers[i] == std::trunc(numbers[i])))
      continue;
    return BadInput(
        "%s: %g is no id for the embedding, whose input_dim allows whole "
        "numbers from 0 to %d",
        place_of(i), numbers[i], limit - 1);
  }
  return absl::OkStatus();
}

template absl::Status CheckIds(absl::Span<const float>, int64_t,
                               absl::FunctionRef<std::string(size_t)>);
template absl::Status CheckIds(absl::Span<const double>, int64_t,
                               absl::FunctionRef<std::string(size_t)>);

absl::Status ShapeError(std::string_view place, const Shape& shape,
                        const Shape& others) {
  return BadInput(
      "%s: has the shape %s where other rows have %s; pad or resize them all "
      "to "
      "one shape, or list the column under data.ignore",
      place, ShapeText(shape), ShapeText(others));
}

}  // namespace lockstep
