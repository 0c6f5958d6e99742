#include "common/data/tables/snapshot_reader.h"

#include <algorithm>
#include <utility>

#include "arrow/array.h"
#include "arrow/array/util.h"
#include "arrow/compute/cast.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/dictionary.h"
#include "arrow/ipc/reader.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "common/base/messages.h"
#include "common/data/reader/column_names.h"
#include "common/data/reader/schema_reader.h"

namespace lockstep {
namespace {

class SnapshotReader final : public SchemaReader {
 public:
  SnapshotReader(std::unique_ptr<TableReader> stored,
                 std::shared_ptr<arrow::Schema> schema,
                 const v1::CsvOptions& csv)
      : SchemaReader(stored->file(), ArrowColumns(*schema), csv),
        stored_(std::move(stored)),
        stored_names_(stored_->columns()),
        schema_(std::move(schema)) {}

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& interrupted,
                       v1::DataFile& outlined) override {
    return stored_->Outline(options, interrupted, outlined);
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override {
    arrow::FieldVector fields;
    std::vector<int> sources;
    std::vector<int> read;
    for (const int root : arrow_columns().Roots(wanted)) {
      fields.push_back(schema_->field(root));
      sources.push_back(StoredColumn(*fields.back()));
      if (sources.back() >= 0) read.push_back(sources.back());
    }
    std::ranges::sort(read);
    read.erase(std::ranges::unique(read).begin(), read.end());
    const auto schema = arrow::schema(fields);
    return stored_->Scan(read, options, [&](Batch& stored) -> absl::Status {
      arrow::ArrayVector arrays;
      for (size_t i = 0; i < fields.size(); ++i) {
        const auto at = std::ranges::lower_bound(read, sources[i]);
        const auto array =
            sources[i] < 0 ? Constant(*fields[i], stored.rows())
                           : arrow::compute::Cast(
                                 *stored.values()->column(at - read.begin()),
                                 fields[i]->type());
        if (!array.ok()) {
          return BadInput(
              "%s, column %s: does not fit the table's type, %s: %s", path(),
              Quoted(fields[i]->name()),
              Printable(fields[i]->type()->ToString()),
              Printable(array.status().message()));
        }
        arrays.push_back(*array);
      }
      Batch batch =
          BatchOf(*arrow::RecordBatch::Make(schema, stored.rows(), arrays),
                  wanted, stored.first_row());
      return visit(batch);
    });
  }

 private:
  const v1::Partition* PartitionOf(const arrow::Field& field) const {
    const auto found = std::ranges::find(file().partitions(), field.name(),
                                         &v1::Partition::column);
    return found == file().partitions().end() ? nullptr : &*found;
  }

  // Negative for a column that does not come from the file.
  int StoredColumn(const arrow::Field& field) const {
    if (PartitionOf(field)) return -1;
    const int column = stored_names_.Find(Trim(field.name()));
    return column >= 0 && stored_->ParentOf(column) < 0 ? column : -1;
  }

  arrow::Result<std::shared_ptr<arrow::Array>> Constant(
      const arrow::Field& field, int64_t rows) const {
    const v1::Partition* const partition = PartitionOf(field);
    if (!partition || !partition->has_value())
      return arrow::MakeArrayOfNull(field.type(), rows);
    ARROW_ASSIGN_OR_RAISE(
        const arrow::Datum value,
        arrow::compute::Cast(arrow::Datum(partition->value()), field.type()));
    return arrow::MakeArrayFromScalar(*value.scalar(), rows);
  }

  const std::unique_ptr<TableReader> stored_;
  const ColumnNames stored_names_;
  const std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> WithTableSchema(
    std::unique_ptr<TableReader> stored, const v1::TableSnapshot& snapshot,
    const v1::CsvOptions& csv) {
  arrow::io::BufferReader bytes(arrow::Buffer::FromString(snapshot.schema()));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = arrow::ipc::ReadSchema(&bytes, &dictionaries);
  if (!schema.ok()) {
    return BadInput("cannot read the schema of %s: %s",
                    Printable(snapshot.path()),
                    Printable(schema.status().message()));
  }
  return std::make_unique<SnapshotReader>(std::move(stored), *schema, csv);
}

}  // namespace lockstep
