// Trains one run on a LocalCluster, from starting the workers to writing the
// model. `train` and `resume` share it. Stop signals must be held, and `client`
// must be connected to `cluster`.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/local/local_cluster.h"
#include "client/remote/coordinator_client.h"
#include "client/runs/run_watcher.h"
#include "client/runs/submission.h"

namespace lockstep::client {

// What to say when a finished run has to repeat its last steps.
inline constexpr char kTrainingTheEndAgain[] =
    "its last checkpoint is damaged or missing, so the end is trained again\n";

// The model file of a local run: `output`, or by default one named for the job.
std::string ModelPathOrDefault(const std::string& output,
                               const v1::JobSpec& job);

// Pauses every run that is under way, since it would take a share of the local
// workers. Says so on stderr for each but the one whose id is `chosen`.
absl::Status PauseUnfinishedRuns(const CoordinatorClient& client,
                                 const std::string& chosen = "");

// Starts a new run.
absl::Status TrainLocally(LocalCluster& cluster,
                          const CoordinatorClient& client,
                          Submission& submission, const WatchOptions& watch);

// Goes on with `run`, under the settings of `job`. If the run has nothing left
// to do, it only writes the model.
absl::Status ResumeLocally(LocalCluster& cluster,
                           const CoordinatorClient& client, const v1::Run& run,
                           v1::JobSpec job, const WatchOptions& watch);

}  // namespace lockstep::client
