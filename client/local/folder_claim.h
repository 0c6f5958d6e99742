#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/os/files.h"

namespace lockstep::client {

// Whether a command made the address, for a coordinator that ends with it.
bool IsPrivateAddress(std::string_view address);

// Settles which of the commands on one state folder runs its coordinator. It
// rests on file locks, so a command that is killed claims nothing.
class FolderClaim {
 public:
  enum class Kind {
    // May start the coordinator. Other commands wait until it admits guests.
    kHost,
    // Uses the host's coordinator, which stays while the claim does.
    kGuest,
    // The folder has a lockstep-coordinator that no command started.
    kNone,
  };

  // Makes the folder if need be, and waits for its turn. Aborted on a stop
  // signal.
  static absl::StatusOr<FolderClaim> Take(const std::string& state);

  Kind kind() const { return kind_; }
  const std::string& state() const { return state_; }

  // For a guest, whose host then need not wait for it.
  void Leave() { presence_.reset(); }
  // Makes it a guest again, if the host of that `address` is still there.
  bool Return(std::string_view address);

  // For a host that stays long.
  void AdmitGuests() { turn_.reset(); }
  // Admits no more, and waits a while for those that are there to finish.
  void WaitForClients();

 private:
  FolderClaim() = default;

  Kind kind_ = Kind::kNone;
  std::string state_;
  // Released last, so that the next command finds the other lock free.
  std::unique_ptr<FileLock> turn_;
  std::unique_ptr<FileLock> presence_;
};

}  // namespace lockstep::client
