#include "common/data/parquet_file.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/record_batch.h"
#include "common/text/messages.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"

namespace lockstep {
namespace {

constexpr int64_t kCellsPerBatch = 1 << 20;

absl::Status ReadError(const std::string& path, const arrow::Status& status) {
  return BadInput(
      "cannot read %s as Parquet: %s; if it is cut short or damaged, write it "
      "again",
      path, Printable(status.message()));
}

// Parquet numbers the leaves of nested columns, not the columns.
void AddLeaves(const parquet::arrow::SchemaField& field,
               std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

class ParquetFile final : public TableFile {
 public:
  ParquetFile(const std::string& path, std::vector<std::string> columns,
              std::unique_ptr<parquet::arrow::FileReader> reader,
              CellSyntax syntax)
      : TableFile(path, std::move(columns)),
        reader_(std::move(reader)),
        syntax_(std::move(syntax)) {}

  absl::Status Scan(const std::vector<int>& wanted,
                    BatchVisitor visit) override {
    std::vector<int> leaves;
    std::vector<std::string> names;
    for (const int column : wanted) {
      AddLeaves(reader_->manifest().schema_fields[column], leaves);
      names.push_back(columns()[column]);
    }
    std::vector<int> row_groups(reader_->num_row_groups());
    std::iota(row_groups.begin(), row_groups.end(), 0);
    reader_->set_batch_size(std::clamp<int64_t>(
        kCellsPerBatch / (std::ssize(leaves) + 1), 64, 1 << 14));
    const auto stream = reader_->GetRecordBatchReader(row_groups, leaves);
    if (!stream.ok()) return ReadError(path(), stream.status());

    for (int64_t first_row = 1;;) {
      const auto rows = (*stream)->Next();
      if (!rows.ok()) return ReadError(path(), rows.status());
      if (!*rows) return absl::OkStatus();
      Batch batch(*(*rows)->RenameColumns(names), path(), first_row, syntax_);
      ABSL_RETURN_IF_ERROR(visit(batch));
      first_row += batch.rows();
    }
  }

 private:
  const std::unique_ptr<parquet::arrow::FileReader> reader_;
  const CellSyntax syntax_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableFile>> OpenParquet(
    const std::string& path, const v1::CsvOptions& csv) {
  parquet::ReaderProperties file_options;
  file_options.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_options;
  arrow_options.set_pre_buffer(false);

  parquet::arrow::FileReaderBuilder builder;
  if (const auto opened =
          builder.OpenFile(path, /*memory_map=*/false, file_options);
      !opened.ok())
    return ReadError(path, opened);
  auto reader = builder.properties(arrow_options)->Build();
  if (!reader.ok()) return ReadError(path, reader.status());
  std::vector<std::string> columns;
  for (const auto& field : (*reader)->manifest().schema_fields)
    columns.emplace_back(Trim(field.field->name()));
  return std::make_unique<ParquetFile>(
      path, std::move(columns), *std::move(reader),
      CellSyntax::Of(csv, /*decimal_comma=*/false));
}

}  // namespace lockstep
