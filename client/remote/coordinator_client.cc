#include "client/remote/coordinator_client.h"

#include <optional>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/remote/error_kind.h"
#include "common/data/paths/locations.h"
#include "common/data/spec/vocabularies.h"
#include "common/data/storage/storage.h"
#include "common/files/spool.h"
#include "common/os/mailbox.h"
#include "common/protocol/protocol.h"
#include "common/rpc/transport.h"
#include "grpcpp/channel.h"
#include "proto/client.grpc.pb.h"

namespace lockstep::client {
namespace {

using Stub = v1::Runs::Stub;

v1::RunRequest RequestForRun(const std::string& run) {
  v1::RunRequest request;
  request.set_run(run);
  return request;
}

absl::Status ReadUploadedFiles(
    const v1::Upload& upload,
    absl::FunctionRef<absl::Status(std::string_view)> take) {
  const Storage storage;
  const auto read = [&](const v1::DataFile& file) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const FileHandle handle, storage.Open(file));
    return ReadRange(*handle, file.path(), 0, file.bytes(), take);
  };
  for (const v1::Upload::Path& path : upload.paths()) {
    for (const v1::DataFile& file : path.files()) {
      if (!file.has_images()) ABSL_RETURN_IF_ERROR(read(file));
      for (int i = 0; i < file.images().names_size(); ++i) {
        v1::DataFile image;
        image.set_path(JoinedPath(file.path(), file.images().names(i)));
        image.set_bytes(file.images().bytes(i));
        ABSL_RETURN_IF_ERROR(read(image));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

CoordinatorClient::CoordinatorClient(const std::string& address,
                                     const Credentials& credentials)
    : address_(address),
      credentials_(credentials),
      channel_(NewChannel(address, credentials, Role::kClient)) {}

template <typename Reply, typename Method, typename Request>
absl::StatusOr<Reply> CoordinatorClient::Call(Method method,
                                              const Request& request,
                                              absl::Duration timeout) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  Reply reply;
  ABSL_RETURN_IF_ERROR(
      Explain((Stub(channel_).*method)(&context, request, &reply)));
  return reply;
}

template <typename Method, typename Request>
absl::Status CoordinatorClient::Download(
    Method method, const Request& request,
    absl::FunctionRef<absl::Status(const v1::FileChunk&)> take) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto stream = (stub.*method)(&context, request);
  absl::Status status;
  for (v1::FileChunk chunk; status.ok() && stream->Read(&chunk);)
    status = take(chunk);
  if (!status.ok()) context.TryCancel();
  status.Update(Explain(stream->Finish()));
  return status;
}

absl::Status CoordinatorClient::Explain(const grpc::Status& status) const {
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    return absl::DeadlineExceededError(absl::StrFormat(
        "the coordinator at %s did not reply in time", address_));
  }
  // A coordinator that shuts down cancels its calls.
  if (status.error_code() != grpc::UNAVAILABLE &&
      status.error_code() != grpc::CANCELLED)
    return FromGrpc(status);
  const std::string message = absl::StrFormat(
      "no coordinator answers at %s; %s (%s)", address_,
      ConnectionAdvice(status.error_message(), address_, credentials_),
      status.error_message());
  return WithErrorKind(absl::UnavailableError(message),
                       ErrorKind::kNoCoordinator);
}

absl::StatusOr<v1::Run> CoordinatorClient::Submit(
    const v1::SubmitRequest& request, const absl::Cord& file,
    std::string_view encoder) const {
  if (file.empty() && !request.has_upload())
    return Call<v1::Run>(&Stub::Submit, request);
  grpc::ClientContext context;
  Stub stub(channel_);
  v1::Run reply;
  const auto stream = stub.SubmitWithFile(&context, &reply);
  v1::SubmitPiece piece;
  *piece.mutable_request() = request;
  v1::SubmitRequest& header = *piece.mutable_request();
  header.set_file_bytes(file.size());
  // The file has the vocabularies.
  if (header.model().has_encoding())
    DetachVocabularies(*header.mutable_model()->mutable_encoding());
  if (header.has_checkpoint()) {
    DetachVocabularies(
        *header.mutable_checkpoint()->mutable_plan()->mutable_encoding());
  }
  // A write fails if the coordinator has stopped reading, and then Finish()
  // says why. The request goes only with the first piece.
  const auto send = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size();
         at += kChunkBytes, piece.clear_request()) {
      piece.set_data(bytes.substr(at, kChunkBytes));
      if (!stream->Write(piece)) return absl::CancelledError();
    }
    return absl::OkStatus();
  };
  absl::Status sent;
  for (const std::string_view chunk : file.Chunks()) {
    if (sent.ok()) sent = send(chunk);
  }
  if (sent.ok()) sent = send(encoder);
  if (sent.ok()) sent = ReadUploadedFiles(request.upload(), send);
  if (!sent.ok() && !absl::IsCancelled(sent)) {
    context.TryCancel();
    stream->Finish();
    return sent;
  }
  stream->WritesDone();
  ABSL_RETURN_IF_ERROR(Explain(stream->Finish()));
  return reply;
}

absl::StatusOr<v1::Run> CoordinatorClient::Inspect(
    const std::string& run) const {
  return Call<v1::Run>(&Stub::Inspect, RequestForRun(run));
}

absl::StatusOr<v1::Run> CoordinatorClient::Resume(
    const std::string& run, const v1::JobSpec& job) const {
  v1::ResumeRequest request;
  request.set_run(run);
  *request.mutable_job() = job;
  return Call<v1::Run>(&Stub::Resume, request);
}

absl::StatusOr<v1::Run> CoordinatorClient::Delete(
    const std::string& run) const {
  return Call<v1::Run>(&Stub::Delete, RequestForRun(run));
}

template <typename List, typename Method>
absl::StatusOr<List> CoordinatorClient::AllPages(Method method) const {
  List all;
  v1::ListRequest request;
  do {
    ABSL_ASSIGN_OR_RETURN(List page, Call<List>(method, request));
    request.set_page_token(page.next_page_token());
    page.clear_next_page_token();
    all.MergeFrom(page);
  } while (!request.page_token().empty());
  return all;
}

absl::StatusOr<v1::RunList> CoordinatorClient::List() const {
  return AllPages<v1::RunList>(&Stub::List);
}

absl::StatusOr<v1::WorkerList> CoordinatorClient::ListWorkers() const {
  return AllPages<v1::WorkerList>(&Stub::ListWorkers);
}

absl::StatusOr<v1::Run> CoordinatorClient::Pause(const std::string& run,
                                                 absl::Duration timeout) const {
  return Call<v1::Run>(&Stub::Pause, RequestForRun(run), timeout);
}

absl::StatusOr<v1::Run> CoordinatorClient::Cancel(
    const std::string& run, absl::Duration timeout) const {
  return Call<v1::Run>(&Stub::Cancel, RequestForRun(run), timeout);
}

template <typename Method>
absl::StatusOr<SharedBytes> CoordinatorClient::FetchFile(
    Method method, const v1::Run& run, v1::RunRequest request) const {
  request.set_run(run.id());
  request.set_unique_id(run.unique_id());
  Spool bytes;
  ABSL_RETURN_IF_ERROR(Download(
      method, request,
      [&](const v1::FileChunk& chunk) { return bytes.Append(chunk.data()); }));
  return std::move(bytes).Finish();
}

absl::StatusOr<SharedBytes> CoordinatorClient::Fetch(const v1::Run& run,
                                                     int64_t epoch,
                                                     bool model_only) const {
  v1::RunRequest request;
  request.set_epoch(epoch);
  request.set_model_only(model_only);
  return FetchFile(&Stub::Fetch, run, request);
}

absl::StatusOr<SharedBytes> CoordinatorClient::FetchEncoder(
    const v1::Run& run) const {
  return FetchFile(&Stub::FetchEncoder, run, {});
}

absl::Status CoordinatorClient::Backup(
    absl::FunctionRef<absl::Status(const v1::FileChunk&)> take) const {
  return Download(&Stub::Backup, v1::BackupRequest(), take);
}

absl::Status CoordinatorClient::Watch(
    const std::string& run,
    absl::FunctionRef<bool(const v1::Run*)> update) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto stream = stub.Watch(&context, RequestForRun(run));
  // Read() cannot time out, so another thread does the reading. An empty
  // message marks the end of the stream.
  Mailbox<std::optional<v1::Run>> changes;
  std::thread reader([&] {
    for (v1::Run change; stream->Read(&change);) changes.Post(change);
    changes.Post(std::nullopt);
  });
  bool wanted = true;
  while (wanted) {
    const auto change = changes.Take(absl::Milliseconds(100));
    if (change && !*change) break;
    wanted = update(change ? &**change : nullptr);
  }
  if (!wanted) context.TryCancel();
  reader.join();
  const grpc::Status ended = stream->Finish();
  return wanted ? Explain(ended) : absl::OkStatus();
}

}  // namespace lockstep::client
