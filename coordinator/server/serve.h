// Runs a coordinator from start to stop: it opens the state folder, serves gRPC
// and the dashboard, keeps the clock going, and drains the runs on SIGTERM.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "common/rpc/address.h"
#include "common/rpc/transport.h"
#include "coordinator/state/context.h"

namespace lockstep::coordinator {

struct ServeOptions {
  std::string listen = kDefaultAddress;
  std::string dashboard;  // Empty for none.
  std::string state;
  std::string mirror;  // Empty for none.
  std::string credentials_folder;
  bool insecure = false;
  int64_t max_upload_bytes = int64_t{2} << 30;
  CoreOptions core;
};

// Returns OK after a stop signal, unless the mirror is left behind. Call
// HoldStopSignals() first.
absl::Status Serve(const ServeOptions& options);

}  // namespace lockstep::coordinator
