#include "common/data/json/json_columns.h"

#include <utility>

#include "arrow/builder.h"
#include "arrow/record_batch.h"
#include "common/data/json/json_fields.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

std::shared_ptr<arrow::Field> ArrowFieldOf(const v1::JsonField& field);

arrow::FieldVector ArrowFieldsOf(const v1::JsonField& object) {
  arrow::FieldVector fields;
  for (const v1::JsonField& each : object.fields())
    fields.push_back(ArrowFieldOf(each));
  return fields;
}

std::shared_ptr<arrow::DataType> ArrowTypeOf(const v1::JsonField& field) {
  const auto only = [&](uint32_t kinds) {
    return (field.kinds() & ~kinds) == 0;
  };
  if (field.kinds() == 0) return arrow::null();
  if (only(kJsonBoolean)) return arrow::boolean();
  if (only(kJsonInteger | kJsonLargeInteger)) return arrow::int64();
  if (only(kJsonInteger | kJsonFraction)) return arrow::float64();
  if (only(kJsonList)) return arrow::list(ArrowTypeOf(field.item()));
  // Parquet cannot hold a struct without fields.
  if (only(kJsonObject) && !field.fields().empty())
    return arrow::struct_(ArrowFieldsOf(field));
  return only(kJsonObject) ? arrow::null() : arrow::utf8();
}

std::shared_ptr<arrow::Field> ArrowFieldOf(const v1::JsonField& field) {
  return arrow::field(field.name(), ArrowTypeOf(field));
}

bool AppendJson(const nlohmann::json& value, const v1::JsonField& field,
                arrow::ArrayBuilder& builder);

bool AppendMember(const nlohmann::json& object, const v1::JsonField& field,
                  arrow::ArrayBuilder& builder) {
  const auto found = object.find(field.name());
  return found == object.end() ? builder.AppendNull().ok()
                               : AppendJson(*found, field, builder);
}

bool AppendNested(const nlohmann::json& value, const v1::JsonField& field,
                  arrow::ArrayBuilder& builder) {
  if (field.kinds() == kJsonList) {
    auto& lists = static_cast<arrow::ListBuilder&>(builder);
    return value.is_array() && lists.Append().ok() &&
           std::ranges::all_of(value, [&](const nlohmann::json& item) {
             return AppendJson(item, field.item(), *lists.value_builder());
           });
  }
  if (field.fields().empty()) return builder.AppendNull().ok();
  auto& structs = static_cast<arrow::StructBuilder&>(builder);
  if (!value.is_object() || !structs.Append().ok()) return false;
  for (int i = 0; i < field.fields_size(); ++i) {
    if (!AppendMember(value, field.fields(i), *structs.field_builder(i)))
      return false;
  }
  return true;
}

bool AppendJson(const nlohmann::json& value, const v1::JsonField& field,
                arrow::ArrayBuilder& builder) {
  if (value.is_null()) return builder.AppendNull().ok();
  if (field.kinds() == kJsonList || field.kinds() == kJsonObject)
    return AppendNested(value, field, builder);
  switch (builder.type()->id()) {
    case arrow::Type::BOOL:
      return value.is_boolean() && static_cast<arrow::BooleanBuilder&>(builder)
                                       .Append(value.get<bool>())
                                       .ok();
    case arrow::Type::INT64:
      return value.is_number_integer() &&
             static_cast<arrow::Int64Builder&>(builder)
                 .Append(value.get<int64_t>())
                 .ok();
    case arrow::Type::DOUBLE:
      return value.is_number() && static_cast<arrow::DoubleBuilder&>(builder)
                                      .Append(value.get<double>())
                                      .ok();
    case arrow::Type::STRING:
      return static_cast<arrow::StringBuilder&>(builder)
          .Append(value.is_string() ? value.get_ref<const std::string&>()
                                    : value.dump())
          .ok();
    default:
      return false;
  }
}

}  // namespace

std::shared_ptr<arrow::Schema> SchemaOfJson(const v1::JsonField& row) {
  return arrow::schema(ArrowFieldsOf(row));
}

void UndeclareMixed(const v1::JsonField& row, const ArrowColumns& columns,
                    CellSyntax& syntax) {
  for (int column = 0; column < std::ssize(columns.names()); ++column) {
    const v1::JsonField* field = &row;
    for (const int index : columns[column].path) field = &field->fields(index);
    if (field->kinds() != kJsonString && field->kinds() != kJsonBoolean)
      syntax.declared.erase(columns.names()[column]);
  }
}

JsonBatchBuilder::JsonBatchBuilder(const v1::JsonField& row,
                                   const std::vector<int>& roots) {
  arrow::FieldVector fields;
  for (const int root : roots) {
    fields_.push_back(&row.fields(root));
    fields.push_back(ArrowFieldOf(row.fields(root)));
    builders_.push_back(arrow::MakeBuilder(fields.back()->type()).ValueOrDie());
  }
  schema_ = arrow::schema(std::move(fields));
}

JsonBatchBuilder::~JsonBatchBuilder() = default;

bool JsonBatchBuilder::Add(const nlohmann::json& row) {
  ++rows_;
  for (size_t i = 0; row.is_object() && i < fields_.size(); ++i) {
    if (!AppendMember(row, *fields_[i], *builders_[i])) return false;
  }
  return row.is_object();
}

absl::StatusOr<std::shared_ptr<arrow::RecordBatch>> JsonBatchBuilder::Finish() {
  arrow::ArrayVector arrays(builders_.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (const arrow::Status done = builders_[i]->Finish(&arrays[i]); !done.ok())
      return absl::ResourceExhaustedError(done.message());
  }
  return arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0),
                                  std::move(arrays));
}

}  // namespace lockstep
