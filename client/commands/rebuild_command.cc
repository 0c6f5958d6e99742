#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "client/commands/commands.h"
#include "client/local/connection.h"
#include "common/base/messages.h"
#include "common/os/files.h"
#include "common/os/process.h"
#include "common/rpc/state_files.h"

namespace lockstep::client {
namespace {

// Only the coordinator's program knows the journal.
absl::Status RunRebuilder(const std::string& state) {
  ABSL_ASSIGN_OR_RETURN(const FolderClaim claim, FolderClaim::Take(state));
  if (claim.kind() != FolderClaim::Kind::kHost) return FolderIsInUse(state);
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
    if (std::string_view said = line; absl::ConsumePrefix(&said, "error: ")) {
      return code == 2 ? absl::InvalidArgumentError(said)
                       : absl::InternalError(said);
    }
    std::cerr << line << '\n';
  }
  if (code == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat(
      "lockstep-coordinator ended with code %d; run this command again", code));
}

}  // namespace

absl::Status Rebuild(const Arguments& arguments) {
  Arguments local = arguments;
  local.state = StateFolder(arguments);
  const std::filesystem::path folder = local.state;
  if (std::error_code ignored; !exists(folder / "checkpoints", ignored) &&
                               !exists(folder / "journal", ignored)) {
    return BadInput("%s holds no runs; name a state folder with --state",
                    local.state);
  }
  ABSL_RETURN_IF_ERROR(RunRebuilder(local.state));
  return ListRuns(local);
}

}  // namespace lockstep::client
