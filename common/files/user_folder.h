// The per-user folder in which lockstep's programs leave secrets for each
// other, such as the credentials of common/rpc/local_credentials.h.
#pragma once

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// Returns the first of these that this user can write and nobody else can
// enter, making it if need be. It is InvalidArgument if neither will do.
//   $XDG_STATE_HOME/lockstep, which defaults to ~/.local/state/lockstep
//   $TMPDIR/lockstep-user-UID, which defaults to /tmp/lockstep-user-UID
absl::StatusOr<std::filesystem::path> MakeUserFolder();

// Returns each of those two that exists and is private. A service without a
// home folder uses the second, so a command that has one must look in both.
std::vector<std::filesystem::path> UserFolders();

}  // namespace lockstep
