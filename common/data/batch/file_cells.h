// Reads a column whose cells stand for files, such as images. A cell has a
// file's bytes, its path, or both, as in Hugging Face's struct {bytes, path}.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"

namespace lockstep {

// A missing value has neither.
struct FileCell {
  std::optional<std::string_view> bytes;
  std::string_view path;
};

struct FileCells {
  std::vector<FileCell> cells;  // By row of the batch.
  // What the cells point into.
  std::vector<std::shared_ptr<arrow::Array>> arrays;
};

// Fails for a column of another type, such as numbers.
absl::StatusOr<FileCells> ReadFileCells(const Batch& batch, int column);

// The batch with a copy of `cells` in place of that column.
Batch WithFileCells(const Batch& batch, int column,
                    absl::Span<const FileCell> cells);

// If the column is a struct {bytes, path}, the batch with only the paths there.
Batch WithPathsOnly(const Batch& batch, int column);

// What the cells of a type have. Any unfit type counts as kPath.
enum class FileForm { kPath, kBytes, kBytesAndPath };
FileForm FileFormOfArrow(const arrow::DataType& type);

// The cell's error, for a `reason` that is worded to follow the file's name.
absl::Status FileCellError(std::string_view place, const FileCell& cell,
                           std::string_view reason);

}  // namespace lockstep
