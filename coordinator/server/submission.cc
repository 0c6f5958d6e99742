#include "coordinator/server/submission.h"

#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/files/durable_file.h"
#include "common/files/read_file.h"
#include "common/tensors/safetensors.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/store/uploads.h"

namespace lockstep::coordinator {
namespace {

// Refuses what can be refused before any bytes are stored.
absl::Status CheckLimits(Daemon& daemon, const v1::SubmitRequest& request,
                         int64_t max_upload_bytes) {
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
  ABSL_RETURN_IF_ERROR(daemon.core().Inspect([&](const Core& core) {
    return core.runs().FindRequest(request.request_id())
               ? absl::OkStatus()
               : CheckQueue(core.runs(), core.options());
  }));
  if (request.file_bytes() > kMaxModelBytes)
    return TooLargeError("the file to start from", kMaxModelBytes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ReceivedSubmission> ReceiveSubmission(
    Daemon& daemon, int64_t max_upload_bytes,
    absl::FunctionRef<bool(v1::SubmitPiece&)> read) {
  v1::SubmitPiece piece;
  read(piece);
  ReceivedSubmission received = {.request = piece.request()};
  v1::SubmitRequest& request = received.request;
  ABSL_RETURN_IF_ERROR(CheckLimits(daemon, request, max_upload_bytes));

  absl::Status wrong_length =
      BadInput("the files are not as long as the request says");
  std::string_view unread = piece.data();
  // Stores the stream's next `size` bytes, and returns their checksum.
  const auto store =
      [&](const std::string& name, int64_t size,
          UploadChecksums* blocks) -> absl::StatusOr<std::string> {
    const auto file = DurableFile::Create(daemon.files().PathOf(name));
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
  absl::Cleanup undo = [&] { RemoveFiles(daemon, received); };

  std::string start_name;
  daemon.core().Tell([&](Core& core) {
    start_name = core.context().NewFileName("start");
    if (request.has_upload()) {
      // The name is random because knowing it is what lets a worker read it.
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

void RemoveFiles(const Daemon& daemon, const ReceivedSubmission& submission) {
  for (const std::string& file : submission.files) daemon.files().Remove(file);
}

}  // namespace lockstep::coordinator
