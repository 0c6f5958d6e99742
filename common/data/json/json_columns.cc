#include "common/data/json/json_columns.h"

#include <algorithm>
#include <utility>

#include "arrow/array/data.h"
#include "arrow/buffer.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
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

void AppendBit(bool bit, int64_t index, std::vector<uint8_t>& bits) {
  if (index % 8 == 0) bits.push_back(0);
  bits.back() |= (bit ? 1 : 0) << (index % 8);
}

}  // namespace

// Fills Arrow's buffers directly. For a single row, Arrow's builders would take
// longer than the whole prediction.
class JsonBatchBuilder::Column {
 public:
  Column(const v1::JsonField& field, std::shared_ptr<arrow::DataType> type)
      : field_(&field), type_(std::move(type)) {
    for (int i = 0; i < type_->num_fields(); ++i) {
      children_.emplace_back(
          type_->id() == arrow::Type::LIST ? field.item() : field.fields(i),
          type_->field(i)->type());
    }
  }

  // Takes the value that `object`, which may be null, has under its key.
  bool AddMember(const nlohmann::json& object) {
    const auto found = object.find(field_->name());
    return found == object.end() ? Add(nullptr) : Add(*found);
  }

  bool Add(const nlohmann::json& value) {
    const bool absent = value.is_null();
    const int64_t index = length_++;
    nulls_ += absent ? 1 : 0;
    AppendBit(!absent, index, present_);
    switch (type_->id()) {
      case arrow::Type::BOOL:
        AppendBit(value == true, index, bytes_);
        return absent || value.is_boolean();
      case arrow::Type::INT64:
        AppendNumber(value.is_number_integer() ? value.get<int64_t>() : 0);
        return absent || value.is_number_integer();
      case arrow::Type::DOUBLE:
        AppendNumber(value.is_number() ? value.get<double>() : 0);
        return absent || value.is_number();
      case arrow::Type::STRING:
        if (value.is_string()) {
          AppendBytes(value.get_ref<const std::string&>());
        } else if (!absent) {
          AppendBytes(value.dump());
        }
        return EndAt(std::ssize(bytes_));
      case arrow::Type::LIST:
        return (absent || value.is_array()) &&
               std::ranges::all_of(value,
                                   [&](const nlohmann::json& item) {
                                     return children_[0].Add(item);
                                   }) &&
               EndAt(children_[0].length_);
      case arrow::Type::STRUCT:
        return (absent || value.is_object()) &&
               std::ranges::all_of(children_, [&](Column& child) {
                 return child.AddMember(value);
               });
      default:
        return value.empty();
    }
  }

  // Leaves it empty.
  std::shared_ptr<arrow::ArrayData> Finish() {
    const arrow::Type::type id = type_->id();
    const int64_t length = std::exchange(length_, 0);
    const int64_t nulls = id == arrow::Type::NA ? length : nulls_;
    const auto take = [](auto& values) {
      return arrow::Buffer::FromVector(std::exchange(values, {}));
    };
    arrow::BufferVector buffers(1);
    if (nulls > 0 && id != arrow::Type::NA) buffers[0] = take(present_);
    present_.clear();
    nulls_ = 0;
    if (id == arrow::Type::STRING || id == arrow::Type::LIST) {
      offsets_.insert(offsets_.begin(), 0);
      buffers.push_back(take(offsets_));
    }
    if (id != arrow::Type::NA && children_.empty())
      buffers.push_back(take(bytes_));
    arrow::ArrayDataVector children;
    for (Column& child : children_) children.push_back(child.Finish());
    return arrow::ArrayData::Make(type_, length, std::move(buffers),
                                  std::move(children), nulls);
  }

 private:
  void AppendBytes(std::string_view bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }
  void AppendNumber(auto number) {
    AppendBytes({reinterpret_cast<const char*>(&number), sizeof(number)});
  }
  bool EndAt(int64_t offset) {
    offsets_.push_back(offset);
    return offset <= INT32_MAX;
  }

  const v1::JsonField* field_;
  std::shared_ptr<arrow::DataType> type_;
  std::vector<Column> children_;
  int64_t length_ = 0;
  int64_t nulls_ = 0;
  std::vector<uint8_t> present_;
  // Where each text or list ends.
  std::vector<int32_t> offsets_;
  std::vector<uint8_t> bytes_;
};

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
  fields.reserve(roots.size());
  columns_.reserve(roots.size());
  for (const int root : roots) {
    fields.push_back(ArrowFieldOf(row.fields(root)));
    columns_.emplace_back(row.fields(root), fields.back()->type());
  }
  schema_ = arrow::schema(std::move(fields));
}

JsonBatchBuilder::~JsonBatchBuilder() = default;

bool JsonBatchBuilder::Add(const nlohmann::json& row) {
  ++rows_;
  return row.is_object() && std::ranges::all_of(columns_, [&](Column& column) {
           return column.AddMember(row);
         });
}

std::shared_ptr<arrow::RecordBatch> JsonBatchBuilder::Finish() {
  arrow::ArrayDataVector arrays(columns_.size());
  std::ranges::transform(columns_, arrays.begin(), &Column::Finish);
  return arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0),
                                  std::move(arrays));
}

}  // namespace lockstep
