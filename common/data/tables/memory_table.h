// Rows that are in memory, read just as those of a file are.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/tables/table_file.h"

namespace arrow {
class Schema;
}

namespace lockstep {

struct MemoryTable {
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  // Set if the rows came as JSON.
  std::optional<v1::JsonField> json;

  // Takes one object, or a list of them.
  static absl::StatusOr<MemoryTable> FromJson(std::string_view text);

  // Messages call it "data". The table must outlive the result.
  std::unique_ptr<TableFile> Open(const v1::CsvOptions& csv) const;
};

}  // namespace lockstep
