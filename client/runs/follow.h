#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/display/event_files.h"
#include "client/display/progress_display.h"
#include "client/local/folder_claim.h"
#include "client/local/local_cluster.h"
#include "client/remote/coordinator_client.h"

namespace lockstep::client {

// Sees a run through to its model, also while the coordinator restarts.
class Follower {
 public:
  // With a `cluster`, it keeps that going, pauses the run on a stop signal
  // (which must be held) and gives up on a paused run. Both must outlive it.
  Follower(const CoordinatorClient& client,
           const std::string& tensorboard_folder,
           LocalCluster* cluster = nullptr);

  // With a `visit`, the coordinator comes back only while its host lives.
  void AsGuest(std::optional<FolderClaim> visit) { visit_ = std::move(visit); }

  // Repeats `call` for as long as it is Unavailable and may come back, and says
  // that it waits.
  absl::Status Persist(absl::FunctionRef<absl::Status()> call);

  // Shows progress on stderr until `run` ends. Then writes its model, unless
  // `path` is empty, and prints it. Returns why it did not succeed.
  absl::Status Finish(v1::Run run, const std::string& path, bool json);

 private:
  absl::Status Watch(v1::Run& run);
  absl::Status Tend(const v1::Run& run);

  const CoordinatorClient& client_;
  LocalCluster* const cluster_;
  ProgressDisplay display_;
  EventFiles events_;
  std::optional<FolderClaim> visit_;
  bool waiting_ = false;
  bool pausing_ = false;
};

absl::Status NothingIsTraining(const v1::Run& run);

// Which of a run's checkpoints to write, and how.
struct Wanted {
  // If set, the one that ends this epoch. Otherwise the newest sound one.
  int64_t epoch = 0;
  // Whether to write the training state, or just the model.
  bool whole_state = false;
  // Whether one from before the run's outcome will do. If not, it is DataLoss.
  bool or_older = false;
};

// Checks the checkpoint and writes it. Returns what the file holds.
absl::StatusOr<v1::Outcome> SaveFile(const CoordinatorClient& client,
                                     const v1::Run& run,
                                     const std::string& path,
                                     const Wanted& wanted = {});

}  // namespace lockstep::client
