#include "common/data/images/image_loader.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/util/uri.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/pixels/decoding.h"
#include "common/data/spec/image_options.h"

namespace lockstep {
namespace {

struct FetchedImage {
  std::string path;  // Empty unless the cell has only a path.
  absl::StatusOr<std::string> bytes;
};

// Whether the fault is the file's own, and so the same on every worker.
bool IsFileAtFault(const absl::Status& error) {
  return absl::IsInvalidArgument(error) && !DataRoots::IsRefusal(error);
}

absl::StatusOr<std::vector<FetchedImage>> FetchImages(
    const Storage& storage, std::string_view table,
    absl::Span<const FileCell> cells, const Interrupted& interrupted) {
  std::vector<FetchedImage> images(cells.size());
  bool remote = storage.has_upload();
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].bytes || cells[i].path.empty()) continue;
    images[i].path = PathInCell(table, cells[i].path);
    remote |= HasScheme(images[i].path);
  }
  // A remote file takes a round trip or two, which others can share.
  ABSL_RETURN_IF_ERROR(ForEachInParallel(
      std::ssize(images), remote ? kMaxReaders : 1, interrupted,
      [&](int64_t i, int /*thread*/, const Interrupted& stop) {
        if (stop()) return absl::CancelledError();
        FetchedImage& image = images[i];
        if (image.path.empty()) return absl::OkStatus();
        image.bytes = storage.ReadImage(image.path);
        return IsFileAtFault(image.bytes.status()) ? absl::OkStatus()
                                                   : image.bytes.status();
      }));
  return images;
}

}  // namespace

std::string PathInCell(std::string_view table, std::string_view cell) {
  // A URI has escapes, but the file:/a of Spark's binaryFile has none.
  if (cell.starts_with("file:///"))
    return arrow::util::UriUnescape(cell.substr(7));
  if (cell.starts_with("file:/")) cell.remove_prefix(5);
  if (cell.starts_with('/') || HasScheme(cell)) return std::string(cell);
  const std::string folder(table.substr(0, table.rfind('/') + 1));
  const std::filesystem::path relative =
      std::filesystem::path(cell).lexically_normal();
  if (!relative.string().starts_with("../")) return folder + relative.string();
  // Neither a store nor the data roots take a path that steps up.
  const std::string whole = AbsolutePath(folder);
  const size_t root =
      HasScheme(whole) ? whole.find('/', whole.find("//") + 2) : 0;
  return whole.substr(0, root) +
         (std::filesystem::path(whole.substr(std::min(root, whole.size()))) /
          relative)
             .lexically_normal()
             .string();
}

ImageLoader::ImageLoader(const Storage& storage, std::vector<Column> columns,
                         bool verifies)
    : storage_(storage),
      columns_(std::move(columns)),
      verifies_(verifies),
      files_(columns_.size()) {}

absl::Status ImageLoader::Load(const Batch& batch,
                               const Interrupted& interrupted, Visitor visit) {
  for (int64_t begin = 0; begin < batch.rows(); begin += kImagesAtOnce) {
    Batch some = batch.Slice(begin, kImagesAtOnce);
    std::vector<absl::Status> errors(some.rows());
    for (size_t i = 0; i < columns_.size(); ++i)
      ABSL_RETURN_IF_ERROR(LoadColumn(i, interrupted, some, errors));
    for (int64_t first = 0, end = 0; first < some.rows(); first = ++end) {
      while (end < some.rows() && errors[end].ok()) ++end;
      if (end > first) {
        Batch sound = some.Slice(first, end - first);
        ABSL_RETURN_IF_ERROR(visit(sound, begin + first));
      }
      if (end < some.rows() && broken_rows_++ == 0)
        first_broken_ = errors[end].message();
    }
  }
  return absl::OkStatus();
}

absl::Status ImageLoader::LoadColumn(size_t number,
                                     const Interrupted& interrupted,
                                     Batch& batch,
                                     std::vector<absl::Status>& errors) {
  const Column& column = columns_[number];
  ABSL_ASSIGN_OR_RETURN(FileCells read, ReadFileCells(batch, column.index));
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<FetchedImage> fetched,
      FetchImages(storage_, batch.file(), read.cells, interrupted));
  bool has_paths = false;
  for (int64_t row = 0; row < batch.rows(); ++row) {
    if (interrupted()) return absl::CancelledError();
    FileCell& cell = read.cells[row];
    absl::Status error;
    if (const auto& [path, bytes] = fetched[row]; !path.empty()) {
      has_paths = true;
      if (first_path_.empty()) first_path_ = path;
      last_path_ = path;
      files_[number].Add(bytes.ok() ? Digest(*bytes) : "-");
      cell.path = path;
      if (bytes.ok()) cell.bytes = *bytes;
      error = bytes.status();
    } else if (!cell.bytes) {
      error = BadInput("has no image; fill it in");
    }
    if (error.ok() && verifies_) error = CheckDecodes(*cell.bytes);
    if (error.ok()) continue;
    error =
        FileCellError(batch.Place(row, column.index), cell, error.message());
    if (!column.skips_broken)
      return BadInput("%s%s", error.message(), OrSkipBroken(column.key));
    errors[row].Update(error);
  }
  if (has_paths) batch = WithFileCells(batch, column.index, read.cells);
  return absl::OkStatus();
}

std::string ImageLoader::FilesChecksum() const {
  if (first_path_.empty()) return "";
  Digester all;
  for (const Digester& column : files_) all.Add(column.Finish());
  return all.Finish();
}

absl::Status ImageLoader::ChangedError() const {
  return BadInput(
      "one of the images from %s to %s%s has changed since the run began, and "
      "a run can go on only with the data that it began with",
      Printable(first_path_), Printable(last_path_), storage_.options().where);
}

}  // namespace lockstep
