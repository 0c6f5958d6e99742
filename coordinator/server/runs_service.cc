// The Runs service of proto/client.proto, which clients call.
#include <utility>

#include "absl/status/status_macros.h"
#include "common/job/run_state.h"
#include "common/rpc/transport.h"
#include "coordinator/server/backup.h"
#include "coordinator/server/checkpoint_fetch.h"
#include "coordinator/server/pages.h"
#include "coordinator/server/services.h"
#include "coordinator/server/submission.h"
#include "coordinator/server/upload_reads.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/run_view.h"
#include "proto/client.grpc.pb.h"

namespace lockstep::coordinator {
namespace {

using grpc::ServerContext;

// Progress is not in the journal, so Watch polls for it, about as often as a
// progress bar is drawn.
constexpr absl::Duration kLookInterval = absl::Milliseconds(100);

class RunsService final : public v1::Runs::Service {
 public:
  RunsService(Daemon& daemon, int64_t max_upload_bytes)
      : daemon_(daemon), max_upload_bytes_(max_upload_bytes) {}

  grpc::Status Submit(ServerContext* /*context*/,
                      const v1::SubmitRequest* request,
                      v1::Run* reply) override {
    if (request->has_upload())
      return {grpc::INVALID_ARGUMENT, "an upload needs SubmitWithFile"};
    return ToGrpc(Record({.request = *request}, *reply));
  }

  grpc::Status SubmitWithFile(ServerContext* /*context*/,
                              grpc::ServerReader<v1::SubmitPiece>* stream,
                              v1::Run* reply) override {
    const auto received = ReceiveSubmission(
        daemon_, max_upload_bytes_,
        [&](v1::SubmitPiece& piece) { return stream->Read(&piece); });
    if (!received.ok()) return ToGrpc(received.status());
    const absl::Status recorded = Record(*received, *reply);
    if (!recorded.ok()) RemoveFiles(daemon_, *received);
    return ToGrpc(recorded);
  }

  grpc::Status Inspect(ServerContext* /*context*/,
                       const v1::RunRequest* request, v1::Run* reply) override {
    return ToGrpc(Look(request->run(), *reply));
  }

  grpc::Status List(ServerContext* /*context*/, const v1::ListRequest* request,
                    v1::RunList* reply) override {
    return ToGrpc(daemon_.core().Inspect([&](const Core& core) {
      return FillPage(core.runs().all(), *request, *reply,
                      [&](const StoredRun& run) {
                        v1::Run& view = *reply->add_runs() = core.Describe(run);
                        *view.mutable_job() = run.job;
                        return view.ByteSizeLong();
                      });
    }));
  }

  grpc::Status Watch(ServerContext* context, const v1::RunRequest* request,
                     grpc::ServerWriter<v1::Run>* stream) override {
    std::string name = request->run();
    std::string last_sent;
    int64_t epochs_sent = 0;
    for (uint64_t records_seen = 0; !context->IsCancelled();
         daemon_.core().WaitForRecords(records_seen, kLookInterval)) {
      v1::Run view;
      const absl::Status found =
          daemon_.core().Inspect([&](const Core& core) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
            view = core.Describe(*run);
            AddHistory(*run,
                       std::exchange(epochs_sent, std::ssize(run->history)),
                       view);
            return absl::OkStatus();
          });
      if (!found.ok()) return ToGrpc(found);
      name = view.id();
      if (std::string bytes = view.SerializeAsString(); bytes != last_sent) {
        if (!stream->Write(view)) break;
        last_sent = std::move(bytes);
      }
      if (HasEnded(view.state())) return grpc::Status::OK;
    }
    return grpc::Status::CANCELLED;
  }

  grpc::Status Pause(ServerContext* context, const v1::RunRequest* request,
                     v1::Run* reply) override {
    return ToGrpc(StopRun(*context, request->run(), PauseRun, *reply));
  }

  grpc::Status Cancel(ServerContext* context, const v1::RunRequest* request,
                      v1::Run* reply) override {
    return ToGrpc(StopRun(*context, request->run(), CancelRun, *reply));
  }

  grpc::Status Resume(ServerContext* /*context*/,
                      const v1::ResumeRequest* request,
                      v1::Run* reply) override {
    if (const absl::Status checked =
            ReopenIfModelIsLost(daemon_, request->run());
        !checked.ok())
      return ToGrpc(checked);
    const absl::StatusOr<RunId> id = Command(
        request->run(),
        [&](const Core& core, const StoredRun& run) -> absl::StatusOr<Effects> {
          if (!run.active())
            ABSL_RETURN_IF_ERROR(CheckQueue(core.runs(), core.options()));
          return ResumeRun(run, request->has_job() ? request->job() : run.job,
                           core.IsLive(run.id));
        });
    return ToGrpc(id.ok() ? Look(RunName(*id), *reply) : id.status());
  }

  grpc::Status Delete(ServerContext* /*context*/, const v1::RunRequest* request,
                      v1::Run* reply) override {
    return ToGrpc(
        Command(request->run(), [&](const Core& core, const StoredRun& run) {
          *reply = core.Describe(run);
          *reply->mutable_job() = run.job;
          return DeleteRun(run, core.IsLive(run.id));
        }).status());
  }

  grpc::Status Fetch(ServerContext* /*context*/, const v1::RunRequest* request,
                     grpc::ServerWriter<v1::FileChunk>* stream) override {
    return ToGrpc(SendFile(OpenCheckpoint(daemon_, *request), *stream));
  }

  grpc::Status FetchEncoder(
      ServerContext* /*context*/, const v1::RunRequest* request,
      grpc::ServerWriter<v1::FileChunk>* stream) override {
    return ToGrpc(SendFile(OpenEncoder(daemon_, *request), *stream));
  }

  grpc::Status Backup(ServerContext* /*context*/,
                      const v1::BackupRequest* /*request*/,
                      grpc::ServerWriter<v1::FileChunk>* stream) override {
    return ToGrpc(SendBackup(daemon_, [&](const v1::FileChunk& chunk) {
      return Write(chunk, *stream);
    }));
  }

  grpc::Status ListWorkers(ServerContext* /*context*/,
                           const v1::ListRequest* request,
                           v1::WorkerList* reply) override {
    return ToGrpc(daemon_.core().Inspect([&](const Core& core) {
      return FillPage(core.workers(), *request, *reply,
                      [&](const Worker& worker) {
                        return (*reply->add_workers() = core.Describe(worker))
                            .ByteSizeLong();
                      });
    }));
  }

 private:
  static absl::Status SendFile(const absl::StatusOr<FileSource>& file,
                               grpc::ServerWriter<v1::FileChunk>& stream) {
    ABSL_RETURN_IF_ERROR(file.status());
    v1::FileChunk chunk;
    return file->ReadAll([&](std::string_view piece) {
      chunk.set_data(piece);
      return Write(chunk, stream);
    });
  }

  static absl::Status Write(const v1::FileChunk& chunk,
                            grpc::ServerWriter<v1::FileChunk>& stream) {
    return stream.Write(chunk) ? absl::OkStatus() : absl::CancelledError();
  }

  absl::Status Record(const ReceivedSubmission& received, v1::Run& reply) {
    const v1::SubmitRequest& request = received.request;
    RunId id = 0;
    ABSL_RETURN_IF_ERROR(daemon_.core().Change([&](Core& core) {
      id = core.runs()
               .FindRequest(request.request_id())
               .value_or(core.runs().NextId());
      return SubmitRun(core.runs(), request,
                       received.start ? &*received.start : nullptr,
                       core.context(), received.upload_checksums);
    }));
    return Look(RunName(id), reply);
  }

  // Calls `decide` for the named run, and returns the run's id.
  absl::StatusOr<RunId> Command(
      const std::string& name,
      absl::FunctionRef<absl::StatusOr<Effects>(const Core&, const StoredRun&)>
          decide) {
    RunId id = 0;
    ABSL_RETURN_IF_ERROR(
        daemon_.core().Change([&](Core& core) -> absl::StatusOr<Effects> {
          ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
          id = run->id;
          return decide(core, *run);
        }));
    return id;
  }

  // Returns once the run has saved its state and let its workers go.
  absl::Status StopRun(
      const ServerContext& context, const std::string& name,
      absl::FunctionRef<absl::StatusOr<Effects>(const StoredRun&)> stop,
      v1::Run& reply) {
    ABSL_ASSIGN_OR_RETURN(const RunId id,
                          Command(name, [&](const Core&, const StoredRun& run) {
                            return stop(run);
                          }));
    // Someone else may resume it meanwhile.
    const auto settled = [&](const Core& core) {
      return !core.IsLive(id) || core.runs().all().at(id).active();
    };
    while (!daemon_.core().WaitUntil(settled, kLookInterval)) {
      if (context.IsCancelled()) return absl::CancelledError();
    }
    return Look(RunName(id), reply);
  }

  absl::Status Look(const std::string& name, v1::Run& view) {
    return daemon_.core().Inspect([&](const Core& core) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
      view = core.Describe(*run);
      AddHistory(*run, 0, view);
      AddInputs(*run, view);
      return absl::OkStatus();
    });
  }

  Daemon& daemon_;
  const int64_t max_upload_bytes_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewRunsService(Daemon& daemon,
                                              int64_t max_upload_bytes) {
  return std::make_unique<RunsService>(daemon, max_upload_bytes);
}

}  // namespace lockstep::coordinator
