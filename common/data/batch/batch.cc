#include "common/data/batch/batch.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "arrow/extension_type.h"
#include "arrow/record_batch.h"
#include "common/data/arrays/array_column.h"
#include "common/data/batch/array_decoder.h"
#include "common/data/batch/date_decoder.h"

namespace lockstep {
namespace {

// The plain values inside an extension, a Hugging Face image or a dictionary.
std::shared_ptr<arrow::Array> Unwrap(std::shared_ptr<arrow::Array> array) {
  if (array->type_id() == arrow::Type::EXTENSION)
    return static_cast<const arrow::ExtensionArray&>(*array).storage();
  if (IsStoredFile(*array->type()))
    return *static_cast<const arrow::StructArray&>(*array).GetFlattenedField(0);
  if (array->type_id() != arrow::Type::DICTIONARY) return array;
  const auto& indexed = static_cast<const arrow::DictionaryArray&>(*array);
  return arrow::compute::Cast(indexed, indexed.dictionary()->type())
      .ValueOr(array);
}

}  // namespace

Batch::Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
             int64_t first_row, const CellSyntax& syntax)
    : values_(std::move(values)), origin_{file, first_row}, syntax_(&syntax) {}

int64_t Batch::rows() const { return values_->num_rows(); }

std::vector<int> Batch::AllRows() const {
  std::vector<int> all(rows());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Batch Batch::Slice(int64_t begin, int64_t count) const {
  Batch slice = With(values_->Slice(begin, count));
  slice.origin_.first += begin;
  return slice;
}

Batch Batch::With(std::shared_ptr<arrow::RecordBatch> values) const {
  Batch same(std::move(values), origin_.file, origin_.first, *syntax_);
  same.origin_.numbers = origin_.numbers;
  same.version_ = version_;
  return same;
}

Batch Batch::Only(const std::vector<int>& columns) const {
  return With(*values_->SelectColumns(columns));
}

void Batch::SetRowNumbers(std::vector<int64_t> numbers) {
  origin_.numbers = std::make_shared<std::vector<int64_t>>(std::move(numbers));
  origin_.first = 0;
}

std::string Batch::Place(int64_t row, int column) const {
  return origin_.Place(row, values_->column_name(column));
}

ColumnView Batch::View(int column) const {
  return {*values_->schema()->field(column), Unwrap(values_->column(column)),
          *syntax_, origin_};
}

std::optional<Declared> Batch::DeclaredAs(int column) const {
  const auto found = syntax_->declared.find(values_->column_name(column));
  // Models of version 1 were trained without regard to declarations.
  if (version_ < 2 || found == syntax_->declared.end()) return std::nullopt;
  return found->second;
}

ColumnType Batch::TypeOf(int column) const {
  const ColumnType type = TypeOfArrow(*values_->schema()->field(column));
  return type == ColumnType::kText && HoldsArrays(*View(column).values)
             ? ColumnType::kArray
             : type;
}

bool Batch::IsTyped(int column) const {
  return DeclaredAs(column) == Declared::kString || IsCategorical(column);
}

bool Batch::IsCategorical(int column) const {
  return DeclaredAs(column) == Declared::kCategory;
}

double Batch::LeastInexact(int column) const {
  const arrow::Type::type type = values_->column_data(column)->type->id();
  if (type == arrow::Type::FLOAT) return 0x1p24;
  return type == arrow::Type::DOUBLE ? 0x1p53 : INFINITY;
}

std::string Batch::ZoneOf(int column) const {
  if (DeclaredAs(column) == Declared::kUtc) return "UTC";
  const std::shared_ptr<arrow::DataType> type = View(column).values->type();
  return type->id() == arrow::Type::TIMESTAMP
             ? static_cast<const arrow::TimestampType&>(*type).timezone()
             : "";
}

absl::StatusOr<absl::Span<const Cell>> Batch::Cells(int column) {
  return cells_.Cells(View(column), IsTyped(column));
}

absl::StatusOr<std::vector<std::string_view>> Batch::Texts(int column) {
  return cells_.Texts(View(column), IsTyped(column));
}

absl::StatusOr<absl::Span<const double>> Batch::Numbers(
    int column, Rows rows, std::string_view other_fix) {
  return numbers_.Decode(View(column), rows, other_fix, cells_);
}

absl::StatusOr<std::vector<Timestamp>> Batch::Timestamps(
    int column, Rows rows, const v1::Calendar& calendar) {
  return TypeOf(column) == ColumnType::kTimestamp
             ? ConvertDates(View(column), rows, ZoneOf(column))
             : ParseDates(View(column), rows, calendar, cells_);
}

absl::Status Batch::Arrays(
    int column, Rows rows,
    absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit) const {
  return DecodeArrays(View(column), rows, version_, visit);
}

}  // namespace lockstep
