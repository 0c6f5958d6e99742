#include "common/data/tables/memory_table.h"

#include <numeric>
#include <string>

#include "absl/status/status_macros.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/json/json_columns.h"
#include "common/data/json/json_fields.h"
#include "common/data/reader/schema_reader.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

constexpr size_t kMaxJsonBytes = size_t{1} << 30;

v1::DataFile FileNamedData() {
  v1::DataFile file;
  file.set_path("data");
  return file;
}

class MemoryReader final : public SchemaReader {
 public:
  MemoryReader(const MemoryTable& table, const v1::CsvOptions& csv)
      : SchemaReader(FileNamedData(), ArrowColumns(*table.schema), csv),
        table_(table) {
    if (table.json) UndeclareMixed(*table.json, arrow_columns(), syntax());
  }

  // It is always scanned as a whole.
  absl::Status Outline(const OutlineOptions& /*options*/,
                       const Interrupted& /*interrupted*/,
                       v1::DataFile& outlined) override {
    outlined.add_pieces();
    return absl::OkStatus();
  }

  absl::Status Scan(const std::vector<int>& wanted,
                    const ScanOptions& /*options*/,
                    BatchVisitor visit) override {
    const std::vector<int> roots = arrow_columns().Roots(wanted);
    int64_t rows_before = 0;
    for (const auto& rows : table_.batches) {
      const bool all = std::ssize(roots) == rows->num_columns();
      ABSL_RETURN_IF_ERROR(
          VisitSlices(*(all ? rows : *rows->SelectColumns(roots)), wanted,
                      rows_before + 1, visit));
      rows_before += rows->num_rows();
    }
    return absl::OkStatus();
  }

 private:
  const MemoryTable& table_;
};

}  // namespace

absl::StatusOr<MemoryTable> MemoryTable::FromJson(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    return BadInput(
        "data: is over the limit of 1 GiB for JSON; give fewer rows at a time, "
        "or a table");
  }
  std::string scratch;
  text = WithoutPythonWords(text, scratch);
  JsonSurvey survey;
  if (const absl::Status added = survey.Add(text); !added.ok())
    return BadInput("data: %s", added.message());
  const bool is_list = survey.kinds() == kJsonList;
  MemoryTable table = {.json = survey.Fields()};
  if (is_list) table.json = v1::JsonField(table.json->item());
  std::vector<int> roots(table.json->fields_size());
  std::iota(roots.begin(), roots.end(), 0);
  JsonBatchBuilder builder(*table.json, roots);
  // Each row of a list is dropped once it is in the columns, to save memory.
  using Json = nlohmann::json;
  bool are_objects = true;
  const auto take_row = [&](int depth, Json::parse_event_t event, Json& value) {
    const bool is_whole = event == Json::parse_event_t::value ||
                          event == Json::parse_event_t::object_end ||
                          event == Json::parse_event_t::array_end;
    if (depth != 1 || !is_whole) return true;
    are_objects = are_objects && builder.Add(value);
    return false;
  };
  if (is_list) {
    std::ignore = Json::parse(text, take_row);
  } else {
    are_objects = builder.Add(Json::parse(text));
  }
  if (!are_objects) {
    return BadInput(
        "data, row %d: is no JSON object; give one object, or a list of them",
        builder.rows());
  }
  table.batches = {builder.Finish()};
  table.schema = table.batches[0]->schema();
  return table;
}

std::unique_ptr<TableFile> MemoryTable::Open(const v1::CsvOptions& csv) const {
  return std::make_unique<TableFile>(
      std::make_unique<MemoryReader>(*this, csv));
}

}  // namespace lockstep
