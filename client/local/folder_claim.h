// Lets several commands use one state folder at once, although only one of
// them can run its coordinator. That command is the host, and the others are
// its guests.
//
// The commands agree through three lock files in the folder, so a command that
// is killed holds nothing:
//
//   turn    Held while a command works out its role. A host keeps it unless it
//           admits guests, which makes later commands wait in line.
//   host    Held by the host for as long as it runs the coordinator.
//   guests  Shared by the guests, so that the host can wait for them to finish.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/files/file_lock.h"

namespace lockstep::client {

// The state folder that --state names, or .lockstep if `given` is empty.
std::string StateFolderOrDefault(const std::string& given);

// Whether `address` is the socket of a coordinator that a command started, and
// that ends with that command.
bool IsPrivateAddress(std::string_view address);

// FolderIsInUse(), marked as ErrorKind::kFolderInUse.
absl::Status FolderInUseError(const std::string& state);

// One command's role in a state folder, which it gives up on destruction. Not
// thread-safe.
class FolderClaim {
 public:
  enum class Role {
    // May start the coordinator. Other commands wait until it admits guests.
    kHost,
    // Uses the host's coordinator. The host waits for it before ending.
    kGuest,
    // Uses a standalone lockstep-coordinator, which no command started.
    kClient,
  };

  // Creates the folder if necessary, and waits for this command's turn.
  // Returns Aborted on a stop signal.
  static absl::StatusOr<FolderClaim> Take(const std::string& state);

  Role role() const { return role_; }
  const std::string& state() const { return state_; }

  // For a guest: lets the host end without waiting for this command.
  void Leave();
  // For a guest: becomes a guest again. Returns false if the host whose
  // coordinator had that `address` has gone.
  bool Rejoin(std::string_view address);

  // For a host that will run for long: lets other commands in as guests.
  void AdmitGuests();
  // For a host: admits no more guests, and gives those that are present up to
  // 30 seconds to finish.
  void WaitForGuests();

 private:
  FolderClaim() = default;

  Role role_ = Role::kClient;
  std::string state_;
  // Declared first and so released last: the command that gets the next turn
  // must find the other lock free.
  std::unique_ptr<FileLock> turn_;
  std::unique_ptr<FileLock> role_lock_;  // `host` or `guests`.
};

}  // namespace lockstep::client
