// Downloads one of a run's checkpoints from the coordinator, checks it, and
// writes it as a model file or as a checkpoint to resume from. Each function
// returns the outcome that the file holds.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "client/remote/coordinator_client.h"

namespace lockstep::client {

struct FetchOptions {
  // Takes the checkpoint that ends this epoch or, if zero, the newest one that
  // is intact.
  int64_t epoch = 0;
  // Writes the whole training state, and not just the model.
  bool whole_state = false;
  // Accepts a checkpoint that is older than the run's outcome, which the
  // coordinator sends if the newest is damaged. Otherwise that is DataLoss.
  bool accept_older = false;
};

absl::StatusOr<v1::Outcome> FetchToFile(const CoordinatorClient& client,
                                        const v1::Run& run,
                                        const std::string& path,
                                        const FetchOptions& options = {});

// Fetches the run's best epoch, and says on stderr which that is. Refreshes
// `run` if training finds a better epoch meanwhile.
absl::StatusOr<v1::Outcome> FetchBestToFile(const CoordinatorClient& client,
                                            v1::Run& run,
                                            const std::string& path,
                                            bool whole_state);

}  // namespace lockstep::client
