#include "client/folder_claim.h"

#include <fnmatch.h>

#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/signals.h"
#include "common/rpc/state_files.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

bool IsLocked(const std::string& path) {
  return absl::IsFailedPrecondition(
      FileLock::Take(path, /*wait=*/false).status());
}

// Returns whether it came to hold.
bool WaitUntil(absl::Duration limit, absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + limit;
  while (!condition()) {
    if (absl::Now() >= deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

// For a folder without a host.
bool HasOwnCoordinator(const std::string& state) {
  bool locked = false;
  // A killed host's coordinator takes a moment to end, and a new one to say
  // where it listens.
  WaitUntil(absl::Seconds(10), [&] {
    locked = IsLocked(LockFile(state));
    const std::string address = ReadAddress(state);
    return !locked || (!address.empty() && !IsPrivateAddress(address));
  });
  return locked;
}

}  // namespace

bool IsPrivateAddress(std::string_view address) {
  // The brackets keep the question marks from forming a trigraph.
  return fnmatch("unix:*/lockstep-??????[/]socket",
                 std::string(address).c_str(), 0) == 0;
}

absl::StatusOr<FolderClaim> FolderClaim::Take(const std::string& state) {
  const fs::path folder = state;
  std::error_code error;
  fs::create_directories(folder / "logs", error);
  if (error) {
    return BadInput(
        "cannot keep state in %s: %s; choose another folder with --state",
        state, error.message());
  }
  FolderClaim claim;
  claim.state_ = state;
  ABSL_ASSIGN_OR_RETURN(auto turn,
                        FileLock::Take(folder / "turn", /*wait=*/true));
  if (IsLocked(folder / "host")) {
    claim.kind_ = Kind::kGuest;
    ABSL_ASSIGN_OR_RETURN(claim.presence_, FileLock::Share(folder / "guests"));
  } else if (!HasOwnCoordinator(state)) {
    claim.kind_ = Kind::kHost;
    claim.turn_ = std::move(turn);
    ABSL_ASSIGN_OR_RETURN(claim.presence_,
                          FileLock::Take(folder / "host", /*wait=*/true));
  }
  return claim;
}

bool FolderClaim::Return(std::string_view address) {
  Leave();
  absl::StatusOr<FolderClaim> again = Take(state_);
  if (!again.ok() || again->kind_ != Kind::kGuest ||
      ReadAddress(state_) != address)
    return false;
  presence_ = std::move(again->presence_);
  return true;
}

void FolderClaim::SeeOffGuests() {
  if (turn_) return;
  const fs::path folder = state_;
  const auto alone = [&] {
    if (!turn_) {
      auto turn = FileLock::Take(folder / "turn", /*wait=*/false);
      // In a folder that was removed, there is nobody to wait for.
      if (!turn.ok()) return !absl::IsFailedPrecondition(turn.status());
      turn_ = *std::move(turn);
    }
    return !IsLocked(folder / "guests");
  };
  if (WaitUntil(absl::Seconds(1), alone)) return;
  std::cerr << "waiting up to 30 s for another command on " << state_ << '\n';
  WaitUntil(absl::Seconds(30),
            [&] { return alone() || WaitForStopSignal(absl::ZeroDuration()); });
}

}  // namespace lockstep::client
