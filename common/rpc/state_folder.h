// The folder in which a coordinator keeps its state (--state): how it is made
// and recognized, and the files in it by which a command finds that
// coordinator.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace lockstep {

// Whether this is a name that a coordinator gives to files in checkpoints/.
bool IsStoredName(const std::string& name);

// Whether a coordinator has kept its state there. A project's own checkpoints/
// is no sign of that.
bool HoldsState(const std::string& state_folder);

// Makes the folder if need be, closes it to other users, and has git ignore it.
// If it holds other things too, as with `--state .`, it stays as it is and only
// the state in it is closed. It refuses one whose checkpoints/ or snapshots/ is
// someone else's.
absl::Status PrepareStateFolder(const std::string& state_folder);

inline absl::Status CannotKeepState(const std::string& state_folder,
                                    std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "cannot keep state in %s: %s; choose another folder with --state",
      state_folder, cause));
}

// Locked by the folder's coordinator for as long as it lives.
inline std::string LockFile(const std::string& state_folder) {
  return std::filesystem::path(state_folder) / "lock";
}

inline absl::Status FolderIsInUse(const std::string& state_folder) {
  return absl::FailedPreconditionError(
      absl::StrFormat("another coordinator is using %s; stop it, or choose "
                      "another folder with --state",
                      state_folder));
}

// Holds the address of the last coordinator to serve a state folder, so that a
// command given only the folder can reach it. It may have ended since.
inline std::string AddressFile(const std::string& state_folder) {
  return std::filesystem::path(state_folder) / "address";
}

// Holds the URL of that coordinator's dashboard, if it serves one.
inline std::string DashboardFile(const std::string& state_folder) {
  return std::filesystem::path(state_folder) / "dashboard";
}

// Reads the AddressFile. The result is empty if there is none.
inline std::string ReadAddress(const std::string& state_folder) {
  std::ifstream file(AddressFile(state_folder));
  std::string address;
  std::getline(file, address);
  return address;
}

}  // namespace lockstep
