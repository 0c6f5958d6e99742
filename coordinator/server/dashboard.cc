#include "coordinator/server/dashboard.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/server/checkpoint_fetch.h"
#include "coordinator/server/upload_reads.h"
#include "coordinator/state/run_view.h"
#include "google/protobuf/json/json.h"

namespace lockstep::coordinator {
namespace {

absl::StatusOr<WebPage> AsJson(const google::protobuf::Message& message) {
  WebPage page = {.type = "application/json"};
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      message, &page.body, {.preserve_proto_field_names = true}));
  return page;
}

v1::RunList AllRuns(const Core& core) {
  v1::RunList list;
  for (const auto& [id, run] : core.runs().all())
    *list.add_runs() = core.Describe(run);
  return list;
}

v1::WorkerList AllWorkers(const Core& core) {
  v1::WorkerList list;
  for (const auto& [id, worker] : core.workers())
    *list.add_workers() = core.Describe(worker);
  return list;
}

absl::StatusOr<v1::Run> OneRun(Daemon& daemon, std::string_view name) {
  return daemon.core().Inspect(
      [&](const Core& core) -> absl::StatusOr<v1::Run> {
        ABSL_ASSIGN_OR_RETURN(const StoredRun* run, core.runs().Find(name));
        v1::Run view = core.Describe(*run);
        AddHistory(*run, 0, view);
        *view.mutable_job() = run->job;
        return view;
      });
}

absl::StatusOr<WebPage> Download(Daemon& daemon, const v1::Run& run) {
  v1::RunRequest request;
  request.set_run(run.id());
  ABSL_ASSIGN_OR_RETURN(const FileSource checkpoint,
                        OpenCheckpoint(daemon, request));
  if (run.state() == v1::RUN_STATE_SUCCEEDED) {
    // Unlike `fetch`, a download cannot warn that it is an older model.
    ABSL_ASSIGN_OR_RETURN(const SafetensorsHeader sent, ReadHeader(checkpoint));
    if (sent.Metadata("digest") != run.outcome().digest()) {
      return absl::DataLossError(
          "the last checkpoint is damaged or missing; `lockstep resume` trains "
          "the rest again, and `lockstep fetch` gives the one before");
    }
  }
  FileSource encoder;
  if (run.has_encoder()) {
    ABSL_ASSIGN_OR_RETURN(encoder, OpenEncoder(daemon, request));
    // Damage must show before the download has begun.
    ABSL_RETURN_IF_ERROR(ReadFor({}, encoder).status());
  }
  ABSL_ASSIGN_OR_RETURN(const FileSource model, ModelIn(checkpoint, encoder));
  return WebPage{.type = "application/octet-stream",
                 .file_name = run.id() + ".safetensors",
                 .size = model.size,
                 .read = model.read};
}

std::string TypeOf(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  return absl::StrCat("text/",
                      name.ends_with(".js")    ? "javascript"
                      : name.ends_with(".css") ? "css"
                                               : "html",
                      "; charset=utf-8");
}

}  // namespace

absl::StatusOr<WebPage> DashboardPage(Daemon& daemon, const std::string& path) {
  if (path == "/api/runs") return AsJson(daemon.core().Inspect(AllRuns));
  if (path == "/api/workers") return AsJson(daemon.core().Inspect(AllWorkers));
  if (std::string_view name = path; absl::ConsumePrefix(&name, "/api/runs/")) {
    const bool model = absl::ConsumeSuffix(&name, "/model");
    ABSL_ASSIGN_OR_RETURN(const v1::Run run, OneRun(daemon, name));
    return model ? Download(daemon, run) : AsJson(run);
  }
  const auto file = DashboardFiles().find(
      path == "/" ? "index.html" : absl::StripPrefix(path, "/"));
  if (file == DashboardFiles().end())
    return absl::NotFoundError("there is no such page");
  return WebPage{std::string(file->second), TypeOf(file->first)};
}

}  // namespace lockstep::coordinator
