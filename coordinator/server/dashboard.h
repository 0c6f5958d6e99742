// Serves the dashboard: the static files of coordinator/dashboard/, and the
// JSON and the model downloads under /api/. It has no commands.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/web/web_server.h"
#include "coordinator/daemon/daemon.h"

namespace lockstep::coordinator {

// Returns NotFound for an unknown path or run. Thread-safe.
absl::StatusOr<WebPage> DashboardPage(Daemon& daemon, const std::string& path);

// The files of dashboard/ by name, which the build embeds.
const std::map<std::string_view, std::string_view>& DashboardFiles();

}  // namespace lockstep::coordinator
