#include "common/data/tables/table_writer.h"

#include <algorithm>
#include <utility>

#include "arrow/array.h"
#include "arrow/builder.h"
#include "arrow/record_batch.h"

namespace lockstep {
namespace {

template <typename Value>
arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const std::vector<Value>& values,
    const std::vector<uint8_t>& present = {}) {
  const bool is_full = std::ranges::count(present, 0) == 0;
  const uint8_t* const valid = is_full ? nullptr : present.data();
  if constexpr (std::is_arithmetic_v<Value>) {
    if (is_full) {
      return std::make_shared<typename arrow::CTypeTraits<Value>::ArrayType>(
          values.size(), arrow::Buffer::FromVector(values));
    }
  }
  typename arrow::CTypeTraits<Value>::BuilderType builder;
  if constexpr (std::is_arithmetic_v<Value>) {
    ARROW_RETURN_NOT_OK(
        builder.AppendValues(values.data(), values.size(), valid));
  } else {
    ARROW_RETURN_NOT_OK(builder.AppendValues(values, valid));
  }
  return builder.Finish();
}

arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const std::vector<TextSpan>& spans) {
  const auto field = [&]<typename Value>(Value TextSpan::* member) {
    std::vector<Value> values(spans.size());
    std::ranges::transform(spans, values.begin(), member);
    return ToArray(values);
  };
  arrow::ArrayVector fields;
  for (const auto& each :
       {field(&TextSpan::text), field(&TextSpan::type), field(&TextSpan::start),
        field(&TextSpan::end), field(&TextSpan::score)}) {
    ARROW_RETURN_NOT_OK(each);
    fields.push_back(*each);
  }
  return arrow::StructArray::Make(
      fields,
      std::vector<std::string>{"text", "type", "start", "end", "score"});
}

template <typename Item>
arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const std::vector<std::vector<Item>>& lists,
    const std::vector<uint8_t>& present = {}) {
  std::vector<Item> all;
  // A missing offset makes a missing list.
  arrow::Int32Builder offsets;
  for (size_t row = 0; row < lists.size(); ++row) {
    if (!present.empty() && present[row] == 0) {
      ARROW_RETURN_NOT_OK(offsets.AppendNull());
      continue;
    }
    ARROW_RETURN_NOT_OK(offsets.Append(static_cast<int32_t>(all.size())));
    all.insert(all.end(), lists[row].begin(), lists[row].end());
  }
  ARROW_RETURN_NOT_OK(offsets.Append(static_cast<int32_t>(all.size())));
  ARROW_ASSIGN_OR_RAISE(const auto starts, offsets.Finish());
  ARROW_ASSIGN_OR_RAISE(const auto items, ToArray(all));
  return arrow::ListArray::FromArrays(*starts, *items);
}

arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const AddedColumn& column) {
  if (column.width == 0) {
    return std::visit(
        [&](const auto& values) { return ToArray(values, column.present); },
        column.values);
  }
  ARROW_ASSIGN_OR_RAISE(
      const auto all,
      std::visit([](const auto& values) { return ToArray(values); },
                 column.values));
  if (column.fixed_size)
    return arrow::FixedSizeListArray::FromArrays(all, column.width);
  // Parquet cannot hold a missing list of a fixed size.
  std::shared_ptr<arrow::ArrayBuilder> items;
  ARROW_ASSIGN_OR_RAISE(items, arrow::MakeBuilder(all->type()));
  arrow::ListBuilder lists(arrow::default_memory_pool(), items);
  const arrow::ArraySpan span(*all->data());
  for (int64_t row = 0; row < all->length() / column.width; ++row) {
    const bool present = column.present.empty() || column.present[row] != 0;
    ARROW_RETURN_NOT_OK(lists.Append(present));
    if (!present) continue;
    ARROW_RETURN_NOT_OK(
        items->AppendArraySlice(span, row * column.width, column.width));
  }
  return lists.Finish();
}

arrow::Result<std::shared_ptr<arrow::RecordBatch>> AppendColumns(
    arrow::FieldVector fields, arrow::ArrayVector columns,
    absl::Span<const AddedColumn> added) {
  for (const AddedColumn& column : added) {
    ARROW_ASSIGN_OR_RAISE(const auto array, ToArray(column));
    fields.push_back(arrow::field(column.name, array->type()));
    columns.push_back(array);
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), columns[0]->length(),
                                  columns);
}

}  // namespace

absl::Status TableWriter::FromArrow(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.message());
}

absl::Status TableWriter::Write(const Batch& batch,
                                absl::Span<const AddedColumn> added) {
  const auto rows = AppendColumns(batch.values()->schema()->fields(),
                                  batch.values()->columns(), added);
  return rows.ok() ? WriteRows(**rows) : FromArrow(rows.status());
}

absl::Status TableWriter::Write(absl::Span<const AddedColumn> columns) {
  const auto rows = AppendColumns({}, {}, columns);
  return rows.ok() ? WriteRows(**rows) : FromArrow(rows.status());
}

}  // namespace lockstep
