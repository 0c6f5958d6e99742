// Follows a run to its end on behalf of `train`, `watch`, `submit` and
// `resume`: shows its progress, outlasts restarts of the coordinator, and
// writes the model.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/display/event_files.h"
#include "client/display/progress_display.h"
#include "client/local/folder_claim.h"
#include "client/local/local_cluster.h"
#include "client/remote/coordinator_client.h"

namespace lockstep::client {

// What to write about a run that is watched.
struct WatchOptions {
  std::string output;       // The model file, or empty for none.
  std::string tensorboard;  // A folder for TensorBoard, or empty for none.
  bool json = false;        // Whether the final report is JSON.
};

// Use it only from the main thread. The client, and any cluster, must outlive
// it.
class RunWatcher {
 public:
  // If the run trains on this command's own `cluster`, the watcher also
  // restarts daemons that die, pauses the run on a stop signal, and gives up
  // once the run is paused. Stop signals must then be held (HoldStopSignals).
  RunWatcher(const CoordinatorClient& client, WatchOptions options,
             LocalCluster* cluster = nullptr);

  // Hands over Connection::guest_claim. A guest waits for a lost coordinator
  // only while the host that would restart it is alive.
  void SetGuestClaim(std::optional<FolderClaim> claim) {
    guest_claim_ = std::move(claim);
  }

  // Repeats `call` for as long as it returns Unavailable and the coordinator
  // may come back. Says on stderr that it is waiting.
  absl::Status RetryWhileUnavailable(absl::FunctionRef<absl::Status()> call);

  // Shows progress on stderr until `run` ends, then writes its model and prints
  // its report. Returns why the run did not succeed, or DataLoss if its last
  // checkpoint is damaged.
  absl::Status WatchToEnd(v1::Run run);

  // For commands that wait only on request. Watches to the end if `wait` is set
  // or the options ask for a file, and otherwise just prints the run's id.
  absl::Status WatchIfAsked(const v1::Run& run, bool wait);

 private:
  // Reads one Watch stream, and keeps `run` up to date.
  absl::Status WatchStream(v1::Run& run);
  void ShowChange(const v1::Run& change);
  // Acts on stop signals, and keeps the local daemons alive.
  absl::Status SuperviseCluster(const v1::Run& run);

  const CoordinatorClient& client_;
  const WatchOptions options_;
  LocalCluster* const cluster_;
  ProgressDisplay display_;
  EventFiles events_;
  std::optional<FolderClaim> guest_claim_;
  bool coordinator_lost_ = false;
  bool pausing_ = false;
};

// The error for an unfinished run whose state folder has no workers.
absl::Status NothingIsTrainingError(const v1::Run& run);

}  // namespace lockstep::client
