// `lockstep rebuild`: replaces a state folder's damaged journal with one that
// is worked out from its checkpoints, and lists the runs that came back.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"
#include "client/local/connection.h"
#include "client/local/daemon_process.h"
#include "common/base/messages.h"
#include "common/files/private_folder.h"
#include "common/os/process.h"

namespace lockstep::client {
namespace {

struct RebuildOptions {
  std::string state;
  bool json = false;
};

// Only lockstep-coordinator knows the journal's format, so it does the work.
// Its output is passed on to stderr.
absl::Status RunRebuilder(const std::string& state) {
  ABSL_ASSIGN_OR_RETURN(const FolderClaim claim, FolderClaim::Take(state));
  if (claim.role() != FolderClaim::Role::kHost) return FolderInUseError(state);
  ABSL_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  const std::string log = scratch->path() + "/account";
  ABSL_ASSIGN_OR_RETURN(
      const auto process,
      Process::Start({SiblingProgram("lockstep-coordinator"), "--rebuild",
                      "--state=" + state, "--parent", std::to_string(getpid())},
                     log));
  const int code = process->Wait();
  std::ifstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (auto error = ParseErrorLine(line, code)) return *std::move(error);
    std::cerr << line << '\n';
  }
  if (code == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat(
      "lockstep-coordinator ended with code %d; run this command again", code));
}

absl::Status Rebuild(const RebuildOptions& options) {
  const std::string state = StateFolderOrDefault(options.state);
  const std::filesystem::path folder = state;
  if (std::error_code ignored; !exists(folder / "checkpoints", ignored) &&
                               !exists(folder / "journal", ignored)) {
    return BadInput("%s holds no runs; name a state folder with --state",
                    state);
  }
  ABSL_RETURN_IF_ERROR(RunRebuilder(state));
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect({.state = state}));
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, connection.client.List());
  PrintRuns(list, options.json);
  return absl::OkStatus();
}

}  // namespace

void AddRebuildCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "rebuild", "Make a damaged journal anew from the checkpoints", Rebuild);
  AddStateFlag(command, options.state);
  AddJsonFlag(command, options.json);
  AddExamples(command, {"lockstep rebuild --state runs"});
}

}  // namespace lockstep::client
