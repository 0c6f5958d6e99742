// Tells a user's clients and workers whether a loopback port speaks TLS with
// the local credentials (local_credentials.h) or plain text.
//
// A caller must not try TLS and fall back to plain text, since another user who
// took over the port could then force that. So the coordinator leaves a record
// in the user's private folder, and callers go by the record.
// docs/security.md describes the files.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/files/file_lock.h"
#include "common/rpc/credentials.h"

namespace lockstep {

// Says that a coordinator with local credentials listens on a loopback port, or
// once did. The record outlasts the coordinator.
struct PortRecord {
  std::filesystem::path file;
  std::filesystem::file_time_type time;  // When the coordinator last started.

  // These do nothing for an address that is not a fixed port on loopback.
  static absl::Status Write(const std::string& address,
                            const Credentials& local);
  static std::optional<PortRecord> Find(const std::string& address);

  // Loads the credentials that lie beside the record.
  absl::StatusOr<Credentials> LoadCredentials(Role role) const;
  bool operator==(const PortRecord&) const = default;
};

// For a coordinator that listens at `address` under --insecure. It removes the
// port's record, and lets this user's workers join in plain text for as long as
// the returned lock is held. Returns null if that cannot be recorded.
std::unique_ptr<FileLock> DeclareInsecure(const std::string& address);
// Whether a coordinator holds that lock now.
bool IsDeclaredInsecure(const std::string& address);

}  // namespace lockstep
