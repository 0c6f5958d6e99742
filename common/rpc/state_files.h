// The files by which programs find a state folder's coordinator.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace lockstep {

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

// Empty if there is none.
inline std::string ReadAddress(const std::string& state_folder) {
  std::ifstream file(AddressFile(state_folder));
  std::string address;
  std::getline(file, address);
  return address;
}

}  // namespace lockstep
