#include "coordinator/server/upload_reads.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/store/uploads.h"

namespace lockstep::coordinator {
namespace {

constexpr int64_t kMostBytes = 4 * kChunkBytes;

const StoredRun* FindUploader(const Core& core, const std::string& file) {
  for (const auto& [id, run] : core.runs().all()) {
    if (!file.empty() && run.submitted.request().upload().file() == file)
      return &run;
  }
  return nullptr;
}

// Workers check what they read of these files themselves.
absl::StatusOr<std::string> ReadIds(Daemon& daemon,
                                    const v1::UploadRange& range) {
  const auto names_it = [&](const auto& entry) {
    return std::ranges::count(entry.second.Files(), range.file()) > 0;
  };
  if (range.offset() < 0 || range.size() < 1 || range.size() > kMostBytes ||
      !daemon.core().Inspect([&](const Core& core) {
        return std::ranges::any_of(core.runs().all(), names_it);
      }))
    return absl::NotFoundError("no run has that file");
  ABSL_ASSIGN_OR_RETURN(const FileSource file,
                        daemon.files().Open(range.file()));
  if (range.offset() > file.size - range.size())
    return absl::DataLossError("it is cut short");
  return file.read(range.offset(), range.size());
}

}  // namespace

absl::StatusOr<std::string> ReadUpload(Daemon& daemon,
                                       const v1::UploadRange& range) {
  if (range.file().ends_with(".safetensors")) return ReadIds(daemon, range);
  ABSL_ASSIGN_OR_RETURN(
      const UploadPart part,
      daemon.core().Inspect(
          [&](const Core& core) -> absl::StatusOr<UploadPart> {
            const StoredRun* const run = FindUploader(core, range.file());
            if (!run || range.size() > kMostBytes)
              return absl::NotFoundError("no run has uploaded that");
            return UploadPart::Of(run->submitted, range.offset(), range.size());
          }));
  absl::StatusOr<std::string> bytes =
      part.Read(daemon.files().PathOf(range.file()));
  if (bytes.ok()) return bytes;
  // The run fails here, since the worker would take the error for a passing
  // fault of the network.
  daemon.core().Tell([&](Core& core) {
    const StoredRun* const run = FindUploader(core, range.file());
    return run ? FailForItsFiles(*run, std::string(bytes.status().message()),
                                 core.context())
               : Effects();
  });
  return bytes;
}

absl::StatusOr<FileSource> OpenEncoder(Daemon& daemon,
                                       const v1::RunRequest& request) {
  v1::UploadRange range;
  ABSL_ASSIGN_OR_RETURN(
      const int64_t bytes,
      daemon.core().Inspect([&](const Core& core) -> absl::StatusOr<int64_t> {
        ABSL_ASSIGN_OR_RETURN(const StoredRun* run,
                              core.runs().Find(request.run()));
        const v1::Upload& upload = run->submitted.request().upload();
        if (!upload.has_encoder()) {
          return absl::FailedPreconditionError(RunName(run->id) +
                                               " has no encoder");
        }
        range.set_file(upload.file());
        return upload.encoder().bytes();
      }));
  return FileSource{bytes, [&daemon, range](int64_t offset, int64_t count) {
                      v1::UploadRange part = range;
                      part.set_offset(offset);
                      part.set_size(count);
                      return ReadUpload(daemon, part);
                    }};
}

}  // namespace lockstep::coordinator
