// The failures that a program which calls `lockstep` can recover from. Their
// exit code is 1 like any other's, so the status carries the kind as a payload
// and the command line reports it as JSON (see commands/command_line.h).
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"

namespace lockstep::client {

enum class ErrorKind {
  // Another process runs the coordinator of the state folder.
  kFolderInUse,
  // Nothing answers at the coordinator's address.
  kNoCoordinator,
};

// Returns `error` with its kind attached. Code that builds a new status from
// the message alone drops the kind.
absl::Status WithErrorKind(absl::Status error, ErrorKind kind);

// The attached kind as the JSON report spells it, such as "folder_in_use".
std::optional<std::string> ErrorKindName(const absl::Status& error);

}  // namespace lockstep::client
