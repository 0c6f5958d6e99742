// Seeing a run through to its model.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "client/coordinator_client.h"

namespace lockstep::client {

// Shows progress on stderr, and returns the run once it has ended. `tend` is
// called often meanwhile, and an error from it is returned at once.
absl::StatusOr<v1::Run> Follow(
    const CoordinatorClient& client, const std::string& run,
    const std::function<absl::Status()>& tend = nullptr);

// Checks the run's model and writes it to `path`.
absl::Status SaveModel(const CoordinatorClient& client, const std::string& run,
                       const std::string& path);

// Prints an ended run, after saving its model if it has one and `path` is not
// empty. Returns why it did not succeed.
absl::Status Conclude(const CoordinatorClient& client, const v1::Run& run,
                      const std::string& path, bool json);

}  // namespace lockstep::client
