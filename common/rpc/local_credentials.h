// The credentials that keep a machine's other users out of a cluster on
// loopback that was given neither --credentials nor --insecure. They are made
// on first use, in the user's private folder.
//
// A token alone would not do: while the coordinator is down, anyone can listen
// on its port, collect the token and uploads, and order the workers to read
// files. So each user has a certificate too, and the connections are TLS like
// any secured cluster's. docs/security.md describes the files.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "common/rpc/credentials.h"

namespace lockstep {

// Loads this user's local credentials, and makes them if there are none yet.
// Several daemons may call it at once. Every failure is InvalidArgument.
absl::StatusOr<Credentials> LocalCredentials(Role role);

// Loads those that are already in one of UserFolders().
absl::StatusOr<Credentials> LoadLocalCredentials(
    const std::filesystem::path& user_folder, Role role);

}  // namespace lockstep
