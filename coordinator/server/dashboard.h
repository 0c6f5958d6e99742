// What the coordinator shows a browser. Nothing here changes a run.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/web/web_server.h"
#include "coordinator/server/daemon.h"

namespace lockstep::coordinator {

absl::StatusOr<WebPage> DashboardPage(Daemon& daemon, const std::string& path);

// The files of dashboard/ by name, which the build embeds.
const std::map<std::string_view, std::string_view>& DashboardFiles();

}  // namespace lockstep::coordinator
