#include "common/data/reader/arrow_columns.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "arrow/array.h"
#include "arrow/record_batch.h"

namespace lockstep {
namespace {

// A Spark vector and a Hugging Face image are structs, but each is one value.
bool HasColumns(const arrow::Field& field) {
  return field.type()->id() == arrow::Type::STRUCT &&
         TypeOfArrow(field) == ColumnType::kOther;
}

}  // namespace

ArrowColumns::ArrowColumns(const arrow::Schema& schema) {
  // A column whose own name is address.city hides the field of that name.
  absl::flat_hash_set<std::string> taken;
  columns_.reserve(schema.num_fields());
  names_.reserve(schema.num_fields());
  const auto add = [&](const auto& add, Column column,
                       std::string name) -> void {
    const std::shared_ptr<arrow::Field> field = column.field;
    const int index = std::ssize(columns_);
    columns_.push_back(std::move(column));
    names_.push_back(std::move(name));
    if (!HasColumns(*field)) return;
    if (taken.empty()) {
      for (const auto& top : schema.fields()) taken.emplace(Trim(top->name()));
    }
    const auto& type = static_cast<const arrow::StructType&>(*field->type());
    for (int i = 0; i < type.num_fields(); ++i) {
      const std::string& own = type.field(i)->name();
      std::string whole = absl::StrCat(names_[index], ".", Trim(own));
      if (type.GetFieldIndex(own) != i || !taken.insert(whole).second) continue;
      std::vector<int> path = columns_[index].path;
      path.push_back(i);
      add(add, {type.field(i), std::move(path), index}, std::move(whole));
    }
  };
  for (int i = 0; i < schema.num_fields(); ++i) {
    add(add, {schema.field(i), {i}},
        std::string(Trim(schema.field(i)->name())));
  }
}

std::vector<int> ArrowColumns::Parents() const {
  std::vector<int> parents(columns_.size());
  std::ranges::transform(columns_, parents.begin(), &Column::parent);
  return parents;
}

ColumnType ArrowColumns::TypeOf(int column) const {
  const arrow::Field& field = *columns_[column].field;
  const ColumnType type = TypeOfArrow(field);
  const bool is_category = field.type()->id() == arrow::Type::DICTIONARY;
  return is_category && type == ColumnType::kNumber ? ColumnType::kText : type;
}

FileForm ArrowColumns::FileFormOf(int column) const {
  return FileFormOfArrow(*columns_[column].field->type());
}

bool ArrowColumns::IsAllNull(int column) const {
  return columns_[column].field->type()->id() == arrow::Type::NA;
}

CellSyntax ArrowColumns::Syntax(const v1::CsvOptions& csv) const {
  CellSyntax syntax = CellSyntax::Of(csv, /*decimal_comma=*/false);
  for (int i = 0; i < std::ssize(columns_); ++i) {
    if (TypeOf(i) != ColumnType::kText) continue;
    syntax.declared[names_[i]] =
        columns_[i].field->type()->id() == arrow::Type::DICTIONARY
            ? Declared::kCategory
            : Declared::kString;
  }
  return syntax;
}

std::vector<int> ArrowColumns::Roots(const std::vector<int>& wanted) const {
  std::vector<int> roots;
  for (const int column : wanted) {
    const int root = columns_[column].path[0];
    if (roots.empty() || roots.back() != root) roots.push_back(root);
  }
  return roots;
}

std::shared_ptr<arrow::RecordBatch> ArrowColumns::Pick(
    const arrow::RecordBatch& rows, const std::vector<int>& wanted) const {
  const auto is_as_it_stands = [&](int i) {
    return columns_[wanted[i]].parent < 0 &&
           rows.column_name(i) == names_[wanted[i]];
  };
  if (std::ssize(wanted) == rows.num_columns() &&
      std::ranges::all_of(std::views::iota(0, rows.num_columns()),
                          is_as_it_stands)) {
    return arrow::RecordBatch::Make(rows.schema(), rows.num_rows(),
                                    rows.columns());
  }
  int root = -1;
  const auto find =
      [&](const auto& find,
          const Column& column) -> std::pair<std::shared_ptr<arrow::Field>,
                                             std::shared_ptr<arrow::Array>> {
    if (column.parent < 0)
      return {rows.schema()->field(root), rows.column(root)};
    const auto holder = std::static_pointer_cast<arrow::StructArray>(
        find(find, columns_[column.parent]).second);
    const int index =
        holder->struct_type()->GetFieldIndex(column.field->name());
    // It is missing wherever its struct is.
    return {holder->type()->field(index), *holder->GetFlattenedField(index)};
  };
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  int last = -1;
  for (const int column : wanted) {
    const int own = columns_[column].path[0];
    root += std::exchange(last, own) == own ? 0 : 1;
    auto [field, array] = find(find, columns_[column]);
    fields.push_back(field->name() == names_[column]
                         ? std::move(field)
                         : field->WithName(names_[column])->WithNullable(true));
    arrays.push_back(std::move(array));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                  rows.num_rows(), std::move(arrays));
}

}  // namespace lockstep
