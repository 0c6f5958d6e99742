// `lockstep backup`: copies a live coordinator's state to a new folder, from
// which another coordinator can start.
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/output.h"
#include "client/local/connection.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

struct BackupOptions : QueryOptions {
  std::string folder;
};

absl::Status FolderError(const fs::path& folder, const std::error_code& error) {
  return error
             ? BadInput("cannot write %s: %s", folder.string(), error.message())
             : absl::OkStatus();
}

// Writes the coordinator's files under `folder`, and returns their total size.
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

absl::Status Backup(const BackupOptions& options) {
  std::error_code error;
  const fs::path target =
      (fs::absolute(options.folder) / "").lexically_normal().parent_path();
  if (fs::exists(target, error) &&
      !(fs::is_directory(target, error) && fs::is_empty(target, error))) {
    return BadInput("%s is in use; name a new or empty folder for the backup",
                    options.folder);
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));

  // A backup holds every run's models and uploaded data, so it is private.
  umask(077);
  // The folder gets its name only once it is complete, so that an interrupted
  // copy cannot be mistaken for a backup.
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

  if (options.json) {
    PrintJson({{"backup", options.folder}, {"bytes", bytes}});
  } else {
    std::cout << absl::StrFormat(
        "copied %s to %s; `lockstep-coordinator --state %s` starts from it\n",
        Counted(bytes, "byte"), options.folder, options.folder);
  }
  return absl::OkStatus();
}

}  // namespace

void AddBackupCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "backup", "Copy the coordinator's state to a new folder", Backup);
  AddQueryFlags(command, options);
  command.add_option("DIR", options.folder, "The folder to create")->required();
  AddExamples(command, {"lockstep backup copy --coordinator head:7070"});
}

}  // namespace lockstep::client
