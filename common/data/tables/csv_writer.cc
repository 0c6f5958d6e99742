// The TableWriter for CSV.
#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "arrow/array.h"
#include "arrow/builder.h"
#include "arrow/compute/cast.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "common/data/cells/cell.h"
#include "common/data/tables/table_writer.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

// As JSON has it.
std::string InQuotes(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false,
                                   nlohmann::json::error_handler_t::replace);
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

// The same for a list of numbers, many times faster.
arrow::Result<std::string> NumberListText(const arrow::Array& numbers) {
  ARROW_ASSIGN_OR_RAISE(const auto cast,
                        arrow::compute::Cast(numbers, arrow::utf8()));
  const auto& texts = static_cast<const arrow::StringArray&>(*cast);
  std::string list = "[";
  for (int64_t i = 0; i < texts.length(); ++i) {
    absl::StrAppend(&list, i > 0 ? "," : "",
                    texts.IsValid(i) ? texts.GetView(i) : "null");
  }
  return list + "]";
}

arrow::Result<std::shared_ptr<arrow::Array>> ToText(
    const arrow::Array& column) {
  if (auto cast = arrow::compute::Cast(column, arrow::utf8()); cast.ok())
    return cast;
  // Lists, structs and bytes have no cast to text.
  std::vector<std::string> texts(column.length());
  for (int64_t row = 0; row < column.length(); ++row) {
    ARROW_ASSIGN_OR_RAISE(const auto value, column.GetScalar(row));
    if (!value->is_valid) continue;
    const auto* const list =
        dynamic_cast<const arrow::BaseListScalar*>(value.get());
    if (list != nullptr && arrow::is_numeric(list->value->type_id())) {
      ARROW_ASSIGN_OR_RAISE(texts[row], NumberListText(*list->value));
    } else {
      texts[row] = NestedText(*value);
    }
  }
  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues(texts));
  return builder.Finish();
}

// Quotes only the values that need it. Arrow's own CSV writer quotes every
// string, which would be every value that was read from a CSV file.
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
        // A missing value that is alone in its row would make a blank line,
        // which readers skip.
        if (last == 0 && value.empty()) text_ += R"("")";
        AddValue(std::move(value), i == last);
      }
    }
    return sink_(text_);
  }

  // A negative number is no formula.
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

}  // namespace

std::unique_ptr<TableWriter> TableWriter::Csv(Sink sink,
                                              const CsvStyle& style) {
  return std::make_unique<CsvWriter>(std::move(sink), style);
}

}  // namespace lockstep
