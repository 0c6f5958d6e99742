#include "common/data/arrays/array_column.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "common/base/messages.h"
#include "common/data/arrays/images.h"
#include "common/data/arrays/numpy_arrays.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

using arrow::Type;

enum class CellFormat { kNpy, kNpz, kPng, kJpeg, kOther };

CellFormat FormatOf(std::string_view bytes) {
  if (bytes.starts_with("\x93NUMPY")) return CellFormat::kNpy;
  if (bytes.starts_with("PK\3\4")) return CellFormat::kNpz;
  if (bytes.starts_with("\x89PNG")) return CellFormat::kPng;
  return bytes.starts_with("\xFF\xD8\xFF") ? CellFormat::kJpeg
                                           : CellFormat::kOther;
}

absl::Status Decode(std::string_view bytes, bool key_is_alpha,
                    ArrayValue& value) {
  switch (FormatOf(bytes)) {
    case CellFormat::kNpy:
      return DecodeNpy(bytes, value);
    case CellFormat::kNpz:
      return DecodeNpz(bytes, value);
    case CellFormat::kPng:
      return DecodePng(bytes, key_is_alpha, value);
    case CellFormat::kJpeg:
      return DecodeJpeg(bytes, value);
    case CellFormat::kOther:
      break;
  }
  return BadInput(
      "is not a list of numbers, a NumPy array, a PNG or a JPEG, as the "
      "column's other cells are; correct it, or leave it empty");
}

template <typename Number>
void AppendNumbers(const arrow::Array& numbers, int64_t begin, int64_t count,
                   std::vector<Number>& values) {
  const Number* const first = numbers.data()->GetValues<Number>(1) + begin;
  values.insert(values.end(), first, first + count);
  for (int64_t i = 0; numbers.null_count() > 0 && i < count; ++i) {
    if (numbers.IsNull(begin + i)) values.end()[i - count] = NAN;
  }
}

bool IsList(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST ||
         id == Type::FIXED_SIZE_LIST;
}

bool IsListOfNumbers(const arrow::DataType& type) {
  if (!IsList(type.id())) return false;
  const arrow::DataType& item = *type.field(0)->type();
  return arrow::is_numeric(item.id()) || arrow::is_decimal(item.id()) ||
         item.id() == Type::BOOL || item.id() == Type::NA ||
         IsListOfNumbers(item);
}

// The fields of Spark's VectorUDT.
enum { kKind, kSize, kIndices, kValues };

bool IsSparkVector(const arrow::DataType& type) {
  const auto has = [&](int field, std::string_view name, Type::type id) {
    return type.field(field)->name() == name &&
           type.field(field)->type()->id() == id;
  };
  return type.id() == Type::STRUCT && type.num_fields() == 4 &&
         has(kKind, "type", Type::INT8) && has(kSize, "size", Type::INT32) &&
         has(kIndices, "indices", Type::LIST) &&
         has(kValues, "values", Type::LIST) &&
         type.field(kIndices)->type()->field(0)->type()->id() == Type::INT32 &&
         type.field(kValues)->type()->field(0)->type()->id() == Type::DOUBLE;
}

// Arrow stores the items of all a column's lists in one array. This is the
// range that belongs to one list.
struct Items {
  const arrow::Array* all;
  int64_t begin;
  int64_t count;
};

template <typename Lists>
Items ItemsIn(const arrow::Array& column, int64_t index) {
  const auto& lists = static_cast<const Lists&>(column);
  return {lists.values().get(), lists.value_offset(index),
          lists.value_length(index)};
}

// There must be a list at `index`.
Items ItemsAt(const arrow::Array& lists, int64_t index) {
  if (lists.type_id() == Type::LIST)
    return ItemsIn<arrow::ListArray>(lists, index);
  if (lists.type_id() == Type::LARGE_LIST)
    return ItemsIn<arrow::LargeListArray>(lists, index);
  CHECK(lists.type_id() == Type::FIXED_SIZE_LIST) << lists.type()->ToString();
  return ItemsIn<arrow::FixedSizeListArray>(lists, index);
}

const arrow::Array& Field(const arrow::Array& structs, int field) {
  return *static_cast<const arrow::StructArray&>(structs).field(field);
}

// It is empty for any type that does not hold bytes, so a cell of such a type
// is refused as CellFormat::kOther.
std::string_view BytesAt(const arrow::Array& column, int64_t row) {
  switch (column.type_id()) {
    case Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(column).GetView(row);
    case Type::LARGE_BINARY:
      return static_cast<const arrow::LargeBinaryArray&>(column).GetView(row);
    case Type::BINARY_VIEW:
      return static_cast<const arrow::BinaryViewArray&>(column).GetView(row);
    case Type::FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(column).GetView(
          row);
    default:
      return "";
  }
}

}  // namespace

bool IsArrayType(const arrow::DataType& type) {
  return IsListOfNumbers(type) || IsSparkVector(type);
}

bool HoldsArrays(const arrow::Array& column) {
  if (IsArrayType(*column.type())) return true;
  int64_t row = 0;
  while (row < column.length() &&
         (column.IsNull(row) || BytesAt(column, row).empty()))
    ++row;
  return row < column.length() &&
         FormatOf(BytesAt(column, row)) != CellFormat::kOther;
}

ArrayColumn::ArrayColumn(std::shared_ptr<arrow::Array> column,
                         bool key_is_alpha)
    : column_(std::move(column)), key_is_alpha_(key_is_alpha) {
  if (!IsArrayType(*column_->type())) return;
  std::shared_ptr<arrow::ArrayData> inner = column_->data();
  if (column_->type_id() == Type::STRUCT) inner = inner->child_data[kValues];
  while (IsList(inner->type->id())) inner = inner->child_data[0];
  numbers_ = arrow::MakeArray(inner);
  const Type::type id = numbers_->type_id();
  const bool narrow = id == Type::FLOAT ||
                      (arrow::is_numeric(id) && arrow::bit_width(id) <= 16);
  numbers_ = *arrow::compute::Cast(*numbers_,
                                   narrow ? arrow::float32() : arrow::float64(),
                                   arrow::compute::CastOptions::Unsafe());
}

absl::StatusOr<bool> ArrayColumn::Read(int64_t row, ArrayValue& value) const {
  if (column_->IsNull(row) ||
      (!numbers_ && arrow::is_base_binary_like(column_->type_id()) &&
       !arrow::is_string(column_->type_id()) && BytesAt(*column_, row).empty()))
    return false;
  value.shape.clear();
  value.values.clear();
  value.wide.clear();
  if (column_->type_id() == Type::STRUCT && numbers_) {
    ABSL_RETURN_IF_ERROR(ReadSparkVector(row, value));
  } else if (numbers_) {
    ABSL_RETURN_IF_ERROR(AppendList(*column_, row, 0, value));
  } else {
    ABSL_RETURN_IF_ERROR(Decode(BytesAt(*column_, row), key_is_alpha_, value));
  }
  if (!value.wide.empty())
    value.values.assign(value.wide.begin(), value.wide.end());
  return true;
}

absl::Status ArrayColumn::AppendList(const arrow::Array& lists, int64_t index,
                                     size_t depth, ArrayValue& value) const {
  const Items items = ItemsAt(lists, index);
  // The first list at each depth sets the size that the others must have.
  if (depth == value.shape.size()) {
    value.shape.push_back(items.count);
    if (!IsList(items.all->type_id()))
      ABSL_RETURN_IF_ERROR(CheckCellShape(value.shape));
  }
  if (lists.IsNull(index) || items.count != value.shape[depth])
    return BadInput("has inner lists of different lengths; pad them to one");
  if (IsList(items.all->type_id())) {
    for (int64_t i = items.begin; i < items.begin + items.count; ++i)
      ABSL_RETURN_IF_ERROR(AppendList(*items.all, i, depth + 1, value));
  } else if (numbers_->type_id() == Type::FLOAT) {
    AppendNumbers(*numbers_, items.begin, items.count, value.values);
  } else {
    AppendNumbers(*numbers_, items.begin, items.count, value.wide);
  }
  return absl::OkStatus();
}

absl::Status ArrayColumn::ReadSparkVector(int64_t row,
                                          ArrayValue& value) const {
  constexpr int kDense = 1;
  if (static_cast<const arrow::Int8Array&>(Field(*column_, kKind)).Value(row) ==
      kDense)
    return AppendList(Field(*column_, kValues), row, 0, value);
  const auto& sizes =
      static_cast<const arrow::Int32Array&>(Field(*column_, kSize));
  const int64_t size = sizes.IsValid(row) ? std::max(sizes.Value(row), 0) : 0;
  value.shape = {size};
  ABSL_RETURN_IF_ERROR(CheckCellShape(value.shape));
  value.wide.assign(size, 0);
  const auto& stored = static_cast<const arrow::DoubleArray&>(*numbers_);
  const Items indices = ItemsAt(Field(*column_, kIndices), row);
  const Items numbers = ItemsAt(Field(*column_, kValues), row);
  bool valid = indices.count == numbers.count;
  for (int64_t i = 0; valid && i < indices.count; ++i) {
    const int32_t index = static_cast<const arrow::Int32Array&>(*indices.all)
                              .Value(indices.begin + i);
    valid = index >= 0 && index < size;
    if (valid) value.wide[index] = stored[numbers.begin + i].value_or(NAN);
  }
  return valid ? absl::OkStatus()
               : BadInput(
                     "is a sparse vector whose indices do not fit its size and "
                     "values");
}

}  // namespace lockstep
