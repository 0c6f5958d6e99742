#include "common/data/scan/scan_tasks.h"

#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"

namespace lockstep {
namespace {

absl::Status RunTask(TaskContext& context) {
  switch (context.task().kind_case()) {
    case v1::ScanTask::kOutline:
      return RunOutlineTask(context);
    case v1::ScanTask::kSurvey:
      return RunSurveyTask(context);
    case v1::ScanTask::kSampleSplit:
      return RunSplitTask(context);
    case v1::ScanTask::kFit:
      return RunFitTask(context);
    case v1::ScanTask::kTryEncoding:
      return RunEncodingTask(context);
    case v1::ScanTask::KIND_NOT_SET:
      break;
  }
  return absl::UnimplementedError(
      "the first pass has a task that this worker does not know; upgrade it");
}

}  // namespace

absl::StatusOr<std::vector<v1::ScanResult>> RunScanTasks(
    const Storage& storage, const DataConfig& config,
    absl::Span<const v1::ScanTask> tasks, int threads,
    const Interrupted& interrupted) {
  std::vector<v1::ScanResult> results(tasks.size());
  ABSL_RETURN_IF_ERROR(ForEachInParallel(
      tasks.size(), threads, interrupted,
      [&](int64_t i, int /*thread*/, const Interrupted& stop) {
        v1::ScanResult& result = results[i];
        TaskContext context(storage, config, tasks[i], stop, result);
        absl::Status status = RunTask(context);
        if (absl::IsCancelled(status)) return status;
        if (!status.ok()) {
          result.Clear();
          result.set_error_code(status.raw_code());
          result.set_error(status.message());
          status.ForEachPayload(
              [&](std::string_view type, const absl::Cord& payload) {
                (*result.mutable_error_payloads())[type] = std::string(payload);
              });
        }
        result.set_number(tasks[i].number());
        return absl::OkStatus();
      }));
  return results;
}

absl::Status ErrorOf(const v1::ScanResult& result) {
  absl::Status error(static_cast<absl::StatusCode>(result.error_code()),
                     result.error());
  for (const auto& [type, payload] : result.error_payloads())
    error.SetPayload(type, absl::Cord(payload));
  return error;
}

}  // namespace lockstep
