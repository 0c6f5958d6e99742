#include "coordinator/server/backup.h"

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/files/read_file.h"

namespace lockstep::coordinator {

namespace fs = std::filesystem;

absl::Status SendBackup(
    Daemon& daemon,
    absl::FunctionRef<absl::Status(const v1::FileChunk&)> send) {
  ABSL_ASSIGN_OR_RETURN(const fs::path copy, daemon.Snapshot());
  std::error_code error;
  const absl::Cleanup remove_copy = [&] { fs::remove_all(copy, error); };
  for (const auto& entry : fs::recursive_directory_iterator(copy, error)) {
    if (!entry.is_regular_file()) continue;
    v1::FileChunk chunk;
    chunk.set_path(entry.path().lexically_relative(copy).string());
    // The first chunk is empty, so that an empty file is sent too.
    ABSL_RETURN_IF_ERROR(send(chunk));
    ABSL_RETURN_IF_ERROR(
        ReadInPieces(entry.path(), [&](std::string_view piece) {
          chunk.set_data(piece);
          return send(chunk);
        }));
  }
  return error ? absl::InternalError(absl::StrFormat(
                     "cannot list %s: %s", copy.string(), error.message()))
               : absl::OkStatus();
}

}  // namespace lockstep::coordinator
