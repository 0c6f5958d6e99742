#include "client/follow.h"

#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "client/progress_display.h"
#include "client/run_report.h"
#include "common/model/model_file.h"
#include "common/os/files.h"

namespace lockstep::client {

absl::StatusOr<v1::Run> Follow(const CoordinatorClient& client,
                               const std::string& run,
                               const std::function<absl::Status()>& tend) {
  ProgressDisplay display(std::cerr, TerminalColumns());
  std::string id = run;
  ABSL_RETURN_IF_ERROR(client.Watch(run, [&](const v1::Run* change) {
    if (change) {
      id = change->id();
      display.Show(*change, absl::Now());
    }
    return tend ? tend() : absl::OkStatus();
  }));
  return client.Inspect(id);
}

absl::Status SaveModel(const CoordinatorClient& client, const std::string& run,
                       const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, client.Fetch(run));
  if (const absl::Status whole = DecodeModel(bytes).status(); !whole.ok()) {
    return absl::DataLossError(absl::StrFormat(
        "cannot use the stored model of %s: %s", run, whole.message()));
  }
  const absl::Status written = WriteDurably(path, bytes);
  if (written.ok()) return written;
  return absl::Status(
      written.code(),
      absl::StrFormat(
          "%s. The model is safe: get it with `lockstep fetch %s -o FILE`",
          written.message(), run));
}

absl::Status Conclude(const CoordinatorClient& client, const v1::Run& run,
                      const std::string& path, bool json) {
  if (run.state() == v1::RUN_STATE_SUCCEEDED) {
    if (!path.empty()) ABSL_RETURN_IF_ERROR(SaveModel(client, run.id(), path));
    PrintRun(run, json, path);
    return absl::OkStatus();
  }
  if (json) PrintRun(run, json);
  if (run.bad_input()) return absl::InvalidArgumentError(run.reason());
  return absl::AbortedError(run.state() == v1::RUN_STATE_CANCELLED
                                ? run.id() + " was cancelled"
                                : run.id() + " failed: " + run.reason());
}

}  // namespace lockstep::client
