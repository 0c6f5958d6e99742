#include "coordinator/transfers.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/job/run_state.h"
#include "common/model/safetensors.h"
#include "common/nn/digest.h"
#include "common/os/files.h"
#include "common/os/random_id.h"
#include "common/text/messages.h"
#include "coordinator/run_commands.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

// After this, an older checkpoint is better than none.
constexpr absl::Duration kFreshCheckpointWait = absl::Seconds(60);

std::string LatestName(const Core& core, RunId id) {
  const auto run = core.runs().all().find(id);
  return run != core.runs().all().end() && run->second.LatestCheckpoint()
             ? run->second.LatestCheckpoint()->file()
             : "";
}

absl::StatusOr<RunId> AwaitFreshCheckpoint(Daemon& daemon,
                                           const v1::RunRequest& request) {
  RunId id = 0;
  std::string before;
  ABSL_RETURN_IF_ERROR(daemon.Change([&](Core& core)
                                         -> absl::StatusOr<Effects> {
    ABSL_ASSIGN_OR_RETURN(const StoredRun* run,
                          core.runs().Find(request.run()));
    if (request.has_unique_id() &&
        request.unique_id() != run->submitted.lineage()) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "%s is now another run; was the coordinator restored from a backup?",
          RunName(run->id)));
    }
    id = run->id;
    before = LatestName(core, id);
    if (request.epoch() == 0) core.RequestCheckpoint(id);
    return Effects();
  }));
  daemon.WaitUntil(
      [&](const Core& core) {
        return request.epoch() != 0 || !core.IsLive(id) ||
               LatestName(core, id) != before;
      },
      kFreshCheckpointWait);
  return id;
}

// The one that ends `epoch` or, if that is 0, the newest.
absl::StatusOr<v1::Checkpoint> Choose(const Core& core, const std::string& name,
                                      int64_t epoch) {
  ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
  if (epoch == 0) {
    if (run->LatestCheckpoint()) return *run->LatestCheckpoint();
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has no model: it is %s, and has saved no checkpoint", name,
        StateName(core.Describe(*run).state())));
  }
  for (const v1::Checkpoint& checkpoint : run->checkpoints) {
    const v1::EpochReport* const ended = run->EpochOf(checkpoint);
    if (ended && ended->epoch() == epoch) return checkpoint;
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s has no checkpoint from the end of epoch %d; checkpoint.every_epochs "
      "and checkpoint.keep say which are kept",
      name, epoch));
}

// Returns an error unless an older checkpoint may stand in for `file`.
absl::Status Discard(Daemon& daemon, const std::string& name,
                     const std::string& file) {
  bool changes_state = false;
  ABSL_RETURN_IF_ERROR(
      daemon.Change([&](Core& core) -> absl::StatusOr<Effects> {
        ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
        changes_state = run->checkpoints.empty() ||
                        (run->Is(v1::RUN_STATE_SUCCEEDED) &&
                         run->checkpoints.back().file() == file);
        return DiscardDamaged(*run, file, core.context());
      }));
  if (!changes_state) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the last checkpoint of %s is damaged; `lockstep resume "
                      "%s` trains the rest again",
                      name, name));
}

}  // namespace

absl::Status SendCheckpoint(Daemon& daemon, const v1::RunRequest& request,
                            ChunkSink send) {
  ABSL_ASSIGN_OR_RETURN(const RunId id, AwaitFreshCheckpoint(daemon, request));
  const std::string name = RunName(id);
  const auto choose = [&](const Core& core) {
    return Choose(core, name, request.epoch());
  };
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const v1::Checkpoint checkpoint,
                          daemon.Inspect(choose));
    const absl::StatusOr<std::string> bytes =
        daemon.ReadCheckpoint(checkpoint.file());
    if (!bytes.ok() && !absl::IsNotFound(bytes.status()))
      return absl::InternalError(bytes.status().message());
    if (!bytes.ok() || Digest(*bytes) != checkpoint.checksum()) {
      // It may just have made way for a newer one.
      if (const auto now = daemon.Inspect(choose);
          !now.ok() || now->file() != checkpoint.file())
        continue;
      if (!bytes.ok()) {
        return absl::FailedPreconditionError(absl::StrFormat(
            "%s is missing; put it back, or train the job afresh",
            daemon.PathOf(checkpoint.file())));
      }
      ABSL_RETURN_IF_ERROR(Discard(daemon, name, checkpoint.file()));
      continue;
    }
    v1::FileChunk chunk;
    for (size_t at = 0; at < bytes->size(); at += kChunkBytes) {
      chunk.set_data(std::string_view(*bytes).substr(at, kChunkBytes));
      ABSL_RETURN_IF_ERROR(send(chunk));
    }
    return absl::OkStatus();
  }
}

absl::Status SendEncoder(Daemon& daemon, const v1::RunRequest& request,
                         ChunkSink send) {
  v1::UploadRange range;
  ABSL_ASSIGN_OR_RETURN(
      const int64_t bytes,
      daemon.Inspect([&](const Core& core) -> absl::StatusOr<int64_t> {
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
  for (int64_t at = 0; at < bytes; at += kChunkBytes) {
    range.set_offset(at);
    range.set_size(std::min<int64_t>(kChunkBytes, bytes - at));
    v1::FileChunk chunk;
    ABSL_ASSIGN_OR_RETURN(*chunk.mutable_data(), ReadUpload(daemon, range));
    ABSL_RETURN_IF_ERROR(send(chunk));
  }
  return absl::OkStatus();
}

absl::Status SendBackup(Daemon& daemon, ChunkSink send) {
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

absl::StatusOr<ReceivedSubmission> ReceiveSubmission(
    Daemon& daemon, int64_t max_upload_bytes,
    absl::FunctionRef<bool(v1::SubmitPiece&)> read) {
  v1::SubmitPiece piece;
  read(piece);
  ReceivedSubmission received = {.request = piece.request()};
  v1::SubmitRequest& request = received.request;
  if (request.upload().bytes() > max_upload_bytes) {
    return BadInput(
        "the %s %s bytes, over this coordinator's limit of %s for an upload; "
        "%sraise its --max-upload",
        request.upload().has_encoder() ? "encoder and any data have"
                                       : "data has",
        Grouped(request.upload().bytes()), Grouped(max_upload_bytes),
        request.upload().paths().empty()
            ? ""
            : "put it on shared storage or in S3, or ");
  }
  ABSL_RETURN_IF_ERROR(daemon.Inspect([&](const Core& core) {
    return core.runs().FindRequest(request.request_id())
               ? absl::OkStatus()
               : CheckQueue(core.runs(), core.options());
  }));
  if (request.file_bytes() > kMaxModelBytes)
    return TooLargeError("the file to start from", kMaxModelBytes);
  absl::Status wrong_length =
      BadInput("the files are not as long as the request says");
  std::string_view unread = piece.data();
  const auto store = [&](const std::string& name,
                         int64_t size) -> absl::StatusOr<std::string> {
    const auto file = DurableFile::Create(daemon.PathOf(name));
    if (!file.ok()) return absl::InternalError(file.status().message());
    Digester digester;
    while (size > 0) {
      if (unread.empty() && !read(piece)) return wrong_length;
      if (unread.empty()) unread = piece.data();
      const std::string_view bytes = unread.substr(0, size);
      digester.Add(bytes);
      ABSL_RETURN_IF_ERROR((*file)->Append(bytes));
      unread.remove_prefix(bytes.size());
      size -= bytes.size();
    }
    ABSL_RETURN_IF_ERROR((*file)->Commit());
    received.files.push_back(name);
    return digester.Finish();
  };
  absl::Cleanup undo = [&] { RemoveFiles(daemon, received.files); };

  std::string start_name;
  daemon.Tell([&](Core& core) {
    start_name = NewFileName("start", core.context());
    if (request.has_upload()) {
      // Knowing the name is what lets a worker read it.
      request.mutable_upload()->set_file("upload-" + RandomId());
    }
    return Effects();
  });
  if (request.file_bytes() > 0) {
    v1::Checkpoint& start = received.start.emplace();
    start.set_file(start_name);
    start.set_bytes(request.file_bytes());
    ABSL_ASSIGN_OR_RETURN(*start.mutable_checksum(),
                          store(start_name, start.bytes()));
  }
  if (request.has_upload()) {
    ABSL_RETURN_IF_ERROR(
        store(request.upload().file(), request.upload().bytes()).status());
  }
  if (!unread.empty() || read(piece)) return wrong_length;
  std::move(undo).Cancel();
  return received;
}

void RemoveFiles(const Daemon& daemon, const std::vector<std::string>& files) {
  std::error_code ignored;
  for (const std::string& file : files)
    fs::remove(daemon.PathOf(file), ignored);
}

absl::StatusOr<std::string> ReadUpload(Daemon& daemon,
                                       const v1::UploadRange& range) {
  const bool known = daemon.Inspect([&](const Core& core) {
    return std::ranges::any_of(core.runs().all(), [&](const auto& run) {
      return run.second.submitted.request().upload().file() == range.file();
    });
  });
  if (!known || range.file().empty() || range.size() < 0 ||
      range.size() > 4 * kChunkBytes)
    return absl::NotFoundError("no run has uploaded that");
  std::string bytes(range.size(), '\0');
  if (!std::ifstream(daemon.PathOf(range.file()), std::ios::binary)
           .seekg(range.offset())
           .read(bytes.data(), range.size())) {
    return absl::DataLossError(
        absl::StrFormat("%s is missing or cut short; submit the job again",
                        daemon.PathOf(range.file())));
  }
  return bytes;
}

}  // namespace lockstep::coordinator
