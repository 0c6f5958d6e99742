#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/job/run_state.h"
#include "common/os/files.h"
#include "common/rpc/transport.h"
#include "coordinator/services.h"
#include "proto/client.grpc.pb.h"

namespace lockstep::coordinator {
namespace {

using grpc::ServerContext;

// Keeps a message under the size limit, however many epochs a run has.
constexpr int64_t kMaxEpochsShown = 10'000;

class RunsService final : public v1::Runs::Service {
 public:
  explicit RunsService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status Submit(ServerContext* /*context*/,
                      const v1::SubmitRequest* request,
                      v1::Run* reply) override {
    RunId id = 0;
    const absl::Status submitted = daemon_.Change([&](Core& core) {
      id = core.runs().NextId();
      return core.Submit(request->job(), absl::Now());
    });
    return ToGrpc(submitted.ok() ? Look(RunName(id), 0, *reply) : submitted);
  }

  grpc::Status Inspect(ServerContext* /*context*/,
                       const v1::RunRequest* request, v1::Run* reply) override {
    return ToGrpc(Look(request->run(), 0, *reply));
  }

  grpc::Status List(ServerContext* /*context*/,
                    const v1::ListRequest* /*request*/,
                    v1::RunList* reply) override {
    daemon_.Read([&](const Core& core) {
      for (const auto& [id, run] : core.runs().all())
        *reply->add_runs() = core.Describe(run);
    });
    return grpc::Status::OK;
  }

  grpc::Status Watch(ServerContext* context, const v1::RunRequest* request,
                     grpc::ServerWriter<v1::Run>* stream) override {
    std::string name = request->run();
    std::string last_sent;
    int64_t epochs_sent = 0;
    for (uint64_t records_seen = 0; !context->IsCancelled();) {
      v1::Run run;
      if (const absl::Status found = Look(name, epochs_sent, run); !found.ok())
        return ToGrpc(found);
      name = run.id();
      epochs_sent = run.epochs();
      run.clear_job();
      if (std::string bytes = run.SerializeAsString(); bytes != last_sent) {
        if (!stream->Write(run)) break;
        last_sent = std::move(bytes);
      }
      if (HasEnded(run.state())) return grpc::Status::OK;
      // Progress is not journalled, so look for it at the rate a bar is drawn.
      daemon_.WaitForRecords(records_seen, absl::Milliseconds(100));
    }
    return grpc::Status::CANCELLED;
  }

  grpc::Status Cancel(ServerContext* /*context*/, const v1::RunRequest* request,
                      v1::Run* reply) override {
    std::string name;
    const absl::Status cancelled =
        daemon_.Change([&](Core& core) -> absl::StatusOr<Effects> {
          ABSL_ASSIGN_OR_RETURN(const StoredRun* run,
                                core.runs().Find(request->run()));
          name = RunName(run->id);
          return core.Cancel(run->id);
        });
    return ToGrpc(cancelled.ok() ? Look(name, 0, *reply) : cancelled);
  }

  grpc::Status Fetch(ServerContext* /*context*/, const v1::RunRequest* request,
                     grpc::ServerWriter<v1::FileChunk>* stream) override {
    const auto path =
        daemon_.Read([&](const Core& core) -> absl::StatusOr<std::string> {
          ABSL_ASSIGN_OR_RETURN(const StoredRun* run,
                                core.runs().Find(request->run()));
          const v1::RunState state = core.Describe(*run).state();
          if (state == v1::RUN_STATE_SUCCEEDED)
            return daemon_.ModelPath(run->id);
          return absl::FailedPreconditionError(
              absl::StrFormat("%s has no model: its state is %s",
                              RunName(run->id), StateName(state)));
        });
    if (!path.ok()) return ToGrpc(path.status());
    const absl::Status sent = ReadInPieces(*path, [&](std::string_view piece) {
      v1::FileChunk chunk;
      chunk.set_data(piece);
      return stream->Write(chunk) ? absl::OkStatus() : absl::CancelledError();
    });
    return ToGrpc(sent.ok() ? sent : absl::DataLossError(sent.message()));
  }

  grpc::Status ListWorkers(ServerContext* /*context*/,
                           const v1::ListRequest* /*request*/,
                           v1::WorkerList* reply) override {
    *reply =
        daemon_.Read([](const Core& core) { return core.DescribeWorkers(); });
    return grpc::Status::OK;
  }

 private:
  // The run with its job, and its history after the first `known_epochs`.
  absl::Status Look(const std::string& name, int64_t known_epochs,
                    v1::Run& view) {
    return daemon_.Read([&](const Core& core) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
      view = core.Describe(*run);
      *view.mutable_job() = run->job();
      const int64_t first =
          std::max(known_epochs, std::ssize(run->history) - kMaxEpochsShown);
      view.mutable_history()->Add(run->history.begin() + first,
                                  run->history.end());
      return absl::OkStatus();
    });
  }

  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewRunsService(Daemon& daemon) {
  return std::make_unique<RunsService>(daemon);
}

}  // namespace lockstep::coordinator
