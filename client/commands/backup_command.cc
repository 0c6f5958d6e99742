#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "client/commands/commands.h"
#include "client/display/output.h"
#include "client/local/connection.h"
#include "common/base/messages.h"
#include "common/os/files.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

absl::Status FolderError(const fs::path& folder, const std::error_code& error) {
  return error
             ? BadInput("cannot write %s: %s", folder.string(), error.message())
             : absl::OkStatus();
}

// Returns the number of bytes.
absl::StatusOr<int64_t> CopyState(const CoordinatorClient& client,
                                  const fs::path& folder) {
  std::string current;
  std::unique_ptr<DurableFile> file;
  int64_t bytes = 0;
  ABSL_RETURN_IF_ERROR(
      client.Backup([&](const v1::FileChunk& chunk) -> absl::Status {
        if (!file || chunk.path() != current) {
          if (file) ABSL_RETURN_IF_ERROR(file->Commit());
          current = chunk.path();
          const fs::path path = current;
          if (path.is_absolute() || std::ranges::count(path, "..") > 0) {
            return absl::InternalError(
                "the coordinator named a file outside its folder");
          }
          std::error_code error;
          fs::create_directories((folder / path).parent_path(), error);
          ABSL_ASSIGN_OR_RETURN(file, DurableFile::Create(folder / path));
        }
        bytes += std::ssize(chunk.data());
        return file->Append(chunk.data());
      }));
  if (file) ABSL_RETURN_IF_ERROR(file->Commit());
  return bytes;
}

}  // namespace

absl::Status Backup(const Arguments& arguments) {
  std::error_code error;
  const fs::path target =
      (fs::absolute(arguments.output) / "").lexically_normal().parent_path();
  if (fs::exists(target, error) &&
      !(fs::is_directory(target, error) && fs::is_empty(target, error))) {
    return BadInput("%s is in use; name a new or empty folder for the backup",
                    arguments.output);
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));

  // A backup holds every run's models and uploaded data.
  umask(077);
  // It gets its name once it is whole, so that no half can pass for a backup.
  const fs::path partial = target.string() + ".partial";
  if (!fs::create_directories(partial, error) && !error) {
    return BadInput("%s is left from a backup that was cut short; remove it",
                    partial.string());
  }
  ABSL_RETURN_IF_ERROR(FolderError(partial, error));
  const absl::Cleanup remove_partial = [&] { fs::remove_all(partial, error); };
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes,
                        CopyState(connection.client, partial));
  ABSL_RETURN_IF_ERROR(SyncFolder(partial));
  fs::rename(partial, target, error);
  ABSL_RETURN_IF_ERROR(FolderError(target, error));
  ABSL_RETURN_IF_ERROR(SyncFolder(target.parent_path()));

  if (arguments.json) {
    PrintJson({{"backup", arguments.output}, {"bytes", bytes}});
  } else {
    std::cout << absl::StrFormat(
        "copied %s to %s; `lockstep-coordinator --state %s` starts from it\n",
        Counted(bytes, "byte"), arguments.output, arguments.output);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::client
