#include "common/data/storage/any_path.h"

#include "absl/status/status_macros.h"
#include "arrow/io/interfaces.h"
#include "arrow/result.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_handle.h"
#include "common/data/storage/s3_files.h"
#include "common/files/read_file.h"

namespace lockstep {

absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  if (!IsS3(path)) return ReadFile(path, max_bytes);
  ABSL_ASSIGN_OR_RETURN(const FileHandle file, OpenS3(path));
  const int64_t size = file->GetSize().ValueOr(0);
  if (size > max_bytes) return TooLargeError(path, max_bytes);
  std::string bytes;
  bytes.reserve(size);
  ABSL_RETURN_IF_ERROR(
      ReadRange(*file, path, 0, size, [&](std::string_view piece) {
        bytes += piece;
        return absl::OkStatus();
      }));
  return bytes;
}

absl::StatusOr<std::unique_ptr<OutputFile>> CreateAnywhere(
    const std::string& path) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  if (IsS3(path)) return CreateS3(path);
  return DurableFile::Create(path);
}

absl::Status WriteAnywhere(const std::string& path, std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto file, CreateAnywhere(path));
  ABSL_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

}  // namespace lockstep
