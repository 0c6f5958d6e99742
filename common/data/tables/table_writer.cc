#include "common/data/tables/table_writer.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "arrow/array.h"
#include "arrow/builder.h"
#include "arrow/compute/cast.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "arrow/util/byte_size.h"
#include "common/base/messages.h"
#include "parquet/arrow/writer.h"

namespace lockstep {
namespace {

absl::Status FromArrow(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.message());
}

template <typename Value>
arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const std::vector<Value>& values,
    const std::vector<uint8_t>& present = {}) {
  typename arrow::CTypeTraits<Value>::BuilderType builder;
  const uint8_t* const valid = present.empty() ? nullptr : present.data();
  if constexpr (std::is_arithmetic_v<Value>) {
    ARROW_RETURN_NOT_OK(
        builder.AppendValues(values.data(), values.size(), valid));
  } else {
    ARROW_RETURN_NOT_OK(builder.AppendValues(values, valid));
  }
  return builder.Finish();
}

arrow::Result<std::shared_ptr<arrow::Array>> ToArray(
    const AddedColumn& column) {
  if (column.width == 0) {
    return std::visit(
        [&](const auto& values) { return ToArray(values, column.present); },
        column.values);
  }
  ARROW_ASSIGN_OR_RAISE(const auto all,
                        ToArray(std::get<std::vector<float>>(column.values)));
  return arrow::FixedSizeListArray::FromArrays(all, column.width);
}

absl::StatusOr<std::shared_ptr<arrow::RecordBatch>> Join(
    arrow::FieldVector fields, arrow::ArrayVector columns,
    absl::Span<const AddedColumn> added) {
  for (const AddedColumn& column : added) {
    const auto array = ToArray(column);
    if (!array.ok()) return FromArrow(array.status());
    fields.push_back(arrow::field(column.name, (*array)->type()));
    columns.push_back(*array);
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), columns[0]->length(),
                                  columns);
}

std::string InQuotes(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(text,
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
      "\"");
}

// A list is [1,2], a struct {"a":1}, and bytes are hexadecimal.
std::string NestedText(const arrow::Scalar& value) {
  if (!value.is_valid) return "null";
  std::vector<std::string> parts;
  if (const auto* const list =
          dynamic_cast<const arrow::BaseListScalar*>(&value)) {
    for (int64_t i = 0; i < list->value->length(); ++i)
      parts.push_back(NestedText(**list->value->GetScalar(i)));
    return absl::StrCat("[", absl::StrJoin(parts, ","), "]");
  }
  if (const auto* const fields =
          dynamic_cast<const arrow::StructScalar*>(&value)) {
    for (int i = 0; i < std::ssize(fields->value); ++i) {
      parts.push_back(absl::StrCat(InQuotes(value.type->field(i)->name()), ":",
                                   NestedText(*fields->value[i])));
    }
    return absl::StrCat("{", absl::StrJoin(parts, ","), "}");
  }
  const auto* const bytes =
      dynamic_cast<const arrow::BaseBinaryScalar*>(&value);
  if (!bytes) return value.ToString();
  return arrow::is_string(value.type->id())
             ? InQuotes(bytes->view())
             : absl::BytesToHexString(bytes->view());
}

arrow::Result<std::shared_ptr<arrow::Array>> ToText(
    const arrow::Array& column) {
  if (auto cast = arrow::compute::Cast(column, arrow::utf8()); cast.ok())
    return cast;
  // Lists, structs and bytes have no cast to text.
  std::vector<std::string> texts(column.length());
  for (int64_t row = 0; row < column.length(); ++row) {
    ARROW_ASSIGN_OR_RAISE(const auto value, column.GetScalar(row));
    if (value->is_valid) texts[row] = NestedText(*value);
  }
  return ToArray(texts);
}

// Arrow's own CSV writer quotes every string, and so every value read from CSV.
class CsvWriter final : public TableWriter {
 public:
  CsvWriter(Sink sink, const CsvStyle& style)
      : sink_(std::move(sink)), style_(style) {}

  absl::Status Close() override { return absl::OkStatus(); }
  int64_t guarded() const override { return guarded_; }

 private:
  absl::Status WriteRows(const arrow::RecordBatch& rows) override {
    text_.clear();
    const int last = rows.num_columns() - 1;
    if (!std::exchange(has_header_, true)) {
      for (int i = 0; i <= last; ++i) AddValue(rows.column_name(i), i == last);
    }
    std::vector<std::shared_ptr<arrow::Array>> columns(last + 1);
    for (int i = 0; i <= last; ++i) {
      if (const auto status = ToText(*rows.column(i)).Value(&columns[i]);
          !status.ok())
        return FromArrow(status);
    }
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      for (int i = 0; i <= last; ++i) {
        const auto& texts = static_cast<const arrow::StringArray&>(*columns[i]);
        std::string value(texts.IsValid(row) ? texts.GetView(row) : "");
        if (style_.decimal_comma &&
            arrow::is_floating(rows.column_data()[i]->type->id()))
          std::ranges::replace(value, '.', ',');
        // Alone in its row, a gap would be a blank line, which readers skip.
        if (last == 0 && value.empty()) text_ += R"("")";
        AddValue(std::move(value), i == last);
      }
    }
    return sink_(text_);
  }

  bool IsFormula(std::string_view value) const {
    value = Trim(value);
    return value.size() > 1 && absl::StrContains("=+-@", value[0]) &&
           CellSyntax{.decimal_comma = style_.decimal_comma}
               .Parse(value)
               .IsWord();
  }

  void AddValue(std::string value, bool ends_row) {
    if (style_.guard_formulas && IsFormula(value)) {
      value.insert(0, "'");
      ++guarded_;
    }
    if (value.find_first_of(std::string{style_.delimiter, '"', '\r', '\n'}) ==
        std::string::npos) {
      text_ += value;
    } else {
      absl::StrAppend(&text_, "\"",
                      absl::StrReplaceAll(value, {{"\"", "\"\""}}), "\"");
    }
    text_ += ends_row ? '\n' : style_.delimiter;
  }

  const Sink sink_;
  const CsvStyle style_;
  bool has_header_ = false;
  int64_t guarded_ = 0;
  std::string text_;
};

class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(TableWriter::Sink sink) : sink_(std::move(sink)) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    position_ += size;
    const absl::Status status =
        sink_(std::string_view(static_cast<const char*>(data), size));
    return status.ok() ? arrow::Status::OK()
                       : arrow::Status::IOError(status.message());
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  const TableWriter::Sink sink_;
  int64_t position_ = 0;
};

class ParquetWriter final : public TableWriter {
 public:
  explicit ParquetWriter(Sink sink)
      : stream_(std::make_shared<SinkStream>(std::move(sink))) {}

  absl::Status Close() override { return FromArrow(writer_->Close()); }

 private:
  absl::Status WriteRows(const arrow::RecordBatch& rows) override {
    if (!writer_) {
      parquet::WriterProperties::Builder options;
      options.compression(arrow::Compression::SNAPPY)->disable_dictionary();
      // A dictionary of fractions costs more time than it saves bytes.
      for (const auto& field : rows.schema()->fields()) {
        if (!arrow::is_floating(field->type()->id()))
          options.enable_dictionary(field->name());
      }
      const auto opened =
          parquet::arrow::FileWriter::Open(
              *rows.schema(), arrow::default_memory_pool(), stream_,
              options.build(),
              parquet::ArrowWriterProperties::Builder().store_schema()->build())
              .Value(&writer_);
      if (!opened.ok()) return FromArrow(opened);
    }
    if (!rows.schema()->Equals(*writer_->schema())) {
      return BadInput(
          "the input files differ in their columns' types, which one Parquet "
          "file cannot hold; write CSV, or predict file by file");
    }
    if (group_bytes_ > kGroupBytes) {
      group_bytes_ = 0;
      ABSL_RETURN_IF_ERROR(FromArrow(writer_->NewBufferedRowGroup()));
    }
    group_bytes_ += arrow::util::TotalBufferSize(rows);
    return FromArrow(writer_->WriteRecordBatch(rows));
  }

  // A row group is held in memory until it is whole.
  static constexpr int64_t kGroupBytes = 64 << 20;

  const std::shared_ptr<SinkStream> stream_;
  int64_t group_bytes_ = 0;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<TableWriter> TableWriter::Csv(Sink sink,
                                              const CsvStyle& style) {
  return std::make_unique<CsvWriter>(std::move(sink), style);
}

std::unique_ptr<TableWriter> TableWriter::Parquet(Sink sink) {
  return std::make_unique<ParquetWriter>(std::move(sink));
}

absl::Status TableWriter::Write(const Batch& batch,
                                absl::Span<const AddedColumn> added) {
  ABSL_ASSIGN_OR_RETURN(const auto rows,
                        Join(batch.values()->schema()->fields(),
                             batch.values()->columns(), added));
  return WriteRows(*rows);
}

absl::Status TableWriter::Write(absl::Span<const AddedColumn> columns) {
  ABSL_ASSIGN_OR_RETURN(const auto rows, Join({}, {}, columns));
  return WriteRows(*rows);
}

}  // namespace lockstep
