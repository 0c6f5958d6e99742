#include "coordinator/server/transfers.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"
#include "common/os/files.h"
#include "common/os/random_id.h"
#include "common/tensors/safetensors.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/stored_checkpoint.h"
#include "coordinator/store/uploads.h"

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

// From new to old: the one that ends `epoch` or, if that is 0, all.
absl::StatusOr<std::vector<v1::Checkpoint>> Candidates(const Core& core,
                                                       const StoredRun& run,
                                                       int64_t epoch) {
  std::vector<v1::Checkpoint> candidates;
  for (const v1::Checkpoint& checkpoint :
       run.checkpoints | std::views::reverse) {
    const v1::EpochReport* const ended = run.EpochOf(checkpoint);
    if (epoch == 0 || (ended && ended->epoch() == epoch))
      candidates.push_back(checkpoint);
  }
  if (epoch == 0 && run.submitted.start().has_state())
    candidates.push_back(run.submitted.start());
  if (!candidates.empty()) return candidates;
  if (epoch == 0) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has no model: it is %s, and has saved no checkpoint",
        RunName(run.id), StateName(core.Describe(run).state())));
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s has no checkpoint from the end of epoch %d; checkpoint.every_epochs "
      "and checkpoint.keep say which are kept",
      RunName(run.id), epoch));
}

// The newest sound candidate, if there is one, and the files that came before.
struct Search {
  std::optional<std::string> bytes;
  std::vector<std::string> lost;
};

absl::StatusOr<Search> SearchCheckpoints(Daemon& daemon,
                                         const std::string& name,
                                         int64_t epoch) {
  std::vector<v1::Checkpoint> candidates;
  std::vector<v1::EpochReport> history;
  const auto look = [&](const Core& core) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
    ABSL_ASSIGN_OR_RETURN(candidates, Candidates(core, *run, epoch));
    history = run->history;
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(daemon.Inspect(look));
  while (true) {
    Search search;
    for (const v1::Checkpoint& checkpoint : candidates) {
      absl::StatusOr<std::string> bytes =
          daemon.ReadCheckpoint(checkpoint.file());
      if (!bytes.ok() && !absl::IsNotFound(bytes.status()))
        return absl::InternalError(bytes.status().message());
      if (bytes.ok())
        bytes = WholeCheckpoint(checkpoint, *std::move(bytes), history);
      if (bytes.ok()) {
        search.bytes = *std::move(bytes);
        break;
      }
      search.lost.push_back(checkpoint.file());
    }
    if (search.lost.empty()) return search;
    // They may just have made way for newer ones.
    ABSL_RETURN_IF_ERROR(daemon.Inspect(look));
    if (std::ranges::all_of(search.lost, [&](const std::string& file) {
          return std::ranges::count(candidates, file, &v1::Checkpoint::file) >
                 0;
        }))
      return search;
  }
}

absl::Status Discard(Daemon& daemon, const std::string& name,
                     const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    ABSL_RETURN_IF_ERROR(
        daemon.Change([&](Core& core) -> absl::StatusOr<Effects> {
          ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
          return DiscardDamaged(*run, file, core.context());
        }));
  }
  return absl::OkStatus();
}

const StoredRun* FindUploader(const Core& core, const std::string& file) {
  for (const auto& [id, run] : core.runs().all()) {
    if (!file.empty() && run.submitted.request().upload().file() == file)
      return &run;
  }
  return nullptr;
}

}  // namespace

absl::Status SendCheckpoint(Daemon& daemon, const v1::RunRequest& request,
                            ChunkSink send) {
  ABSL_ASSIGN_OR_RETURN(const RunId id, AwaitFreshCheckpoint(daemon, request));
  const std::string name = RunName(id);
  ABSL_ASSIGN_OR_RETURN(Search search,
                        SearchCheckpoints(daemon, name, request.epoch()));
  if (!search.bytes) {
    const std::string path = daemon.PathOf(search.lost.front());
    std::error_code ignored;
    return absl::DataLossError(absl::StrFormat(
        "%s is %s; put it back from a backup%s", path,
        fs::exists(path, ignored) ? "damaged" : "missing",
        request.epoch() > 0
            ? ""
            : absl::StrFormat(", or train it again with `lockstep resume %s`",
                              name)));
  }
  // One that is missing may be put back.
  std::erase_if(search.lost, [&](const std::string& file) {
    std::error_code ignored;
    return !fs::exists(daemon.PathOf(file), ignored);
  });
  ABSL_RETURN_IF_ERROR(Discard(daemon, name, search.lost));
  v1::FileChunk chunk;
  for (size_t at = 0; at < search.bytes->size(); at += kChunkBytes) {
    chunk.set_data(std::string_view(*search.bytes).substr(at, kChunkBytes));
    ABSL_RETURN_IF_ERROR(send(chunk));
  }
  return absl::OkStatus();
}

absl::Status DiscardLostEnding(Daemon& daemon, const std::string& name) {
  const std::string id = daemon.Inspect([&](const Core& core) {
    const absl::StatusOr<const StoredRun*> run = core.runs().Find(name);
    return run.ok() && (*run)->Is(v1::RUN_STATE_SUCCEEDED) ? RunName((*run)->id)
                                                           : "";
  });
  if (id.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Search search, SearchCheckpoints(daemon, id, 0));
  return Discard(daemon, id, search.lost);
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
  const auto store =
      [&](const std::string& name, int64_t size,
          UploadChecksums* blocks) -> absl::StatusOr<std::string> {
    const auto file = DurableFile::Create(daemon.PathOf(name));
    if (!file.ok()) return absl::InternalError(file.status().message());
    Digester digester;
    while (size > 0) {
      if (unread.empty() && !read(piece)) return wrong_length;
      if (unread.empty()) unread = piece.data();
      const std::string_view bytes = unread.substr(0, size);
      digester.Add(bytes);
      if (blocks) blocks->Add(bytes);
      ABSL_RETURN_IF_ERROR((*file)->Append(bytes));
      unread.remove_prefix(bytes.size());
      size -= bytes.size();
    }
    received.files.push_back(name);
    ABSL_RETURN_IF_ERROR((*file)->Commit());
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
                          store(start_name, start.bytes(), nullptr));
  }
  if (request.has_upload()) {
    v1::Upload& upload = *request.mutable_upload();
    UploadChecksums blocks;
    ABSL_ASSIGN_OR_RETURN(const std::string checksum,
                          store(upload.file(), upload.bytes(), &blocks));
    if (upload.has_checksum() && upload.checksum() != checksum) {
      return absl::DataLossError(
          "the upload does not match its checksum; submit the job again");
    }
    upload.set_checksum(checksum);
    received.upload_checksums = std::move(blocks).Finish();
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
  ABSL_ASSIGN_OR_RETURN(
      const UploadPart part,
      daemon.Inspect([&](const Core& core) -> absl::StatusOr<UploadPart> {
        const StoredRun* const run = FindUploader(core, range.file());
        if (!run || range.size() > 4 * kChunkBytes)
          return absl::NotFoundError("no run has uploaded that");
        return UploadPart::Of(run->submitted, range.offset(), range.size());
      }));
  absl::StatusOr<std::string> bytes = part.Read(daemon.PathOf(range.file()));
  if (bytes.ok()) return bytes;
  // The worker would take it for a passing fault of the network.
  daemon.Tell([&](Core& core) {
    const StoredRun* const run = FindUploader(core, range.file());
    return run ? FailForItsFiles(*run, std::string(bytes.status().message()),
                                 core.context())
               : Effects();
  });
  return bytes;
}

}  // namespace lockstep::coordinator
