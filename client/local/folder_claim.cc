#include "client/local/folder_claim.h"

#include <fnmatch.h>

#include <filesystem>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "client/remote/error_kind.h"
#include "common/files/private_folder.h"
#include "common/os/polling.h"
#include "common/rpc/state_folder.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

using Lock = absl::StatusOr<std::unique_ptr<FileLock>>;

Lock TryToTake(const std::string& path) {
  return FileLock::Take(path, /*wait=*/false);
}

// Repeats `attempt` while it returns FailedPrecondition, which means that
// another command holds the lock.
Lock WaitForLock(const fs::path& path,
                 absl::FunctionRef<Lock(const std::string&)> attempt) {
  Lock lock;
  ABSL_RETURN_IF_ERROR(WaitWithNotice(
      absl::StrFormat("another command on %s, which holds the lock %s",
                      path.parent_path().string(), path.string()),
      absl::InfiniteDuration(), [&] {
        lock = attempt(path);
        return !absl::IsFailedPrecondition(lock.status());
      }));
  return lock;
}

// Whether a coordinator serves the folder although it has no host.
absl::StatusOr<bool> HasStandaloneCoordinator(const std::string& state) {
  bool locked = false;
  // The lock alone does not tell. A killed host's coordinator takes a moment to
  // end, and a new standalone one takes a moment to publish its address.
  absl::Status waited = WaitWithNotice(
      absl::StrFormat("the coordinator that holds the lock %s to start or end",
                      LockFile(state)),
      absl::Seconds(10), [&] {
        locked = FileLock::IsTaken(LockFile(state));
        const std::string address = ReadAddress(state);
        return !locked || (!address.empty() && !IsPrivateAddress(address));
      });
  if (absl::IsAborted(waited)) return waited;
  return locked;
}

}  // namespace

std::string StateFolderOrDefault(const std::string& given) {
  return given.empty() ? ".lockstep" : given;
}

absl::Status FolderInUseError(const std::string& state) {
  return WithErrorKind(FolderIsInUse(state), ErrorKind::kFolderInUse);
}

bool IsPrivateAddress(std::string_view address) {
  // The brackets keep the question marks from forming a trigraph.
  return fnmatch("unix:*/lockstep-??????[/]socket",
                 std::string(address).c_str(), 0) == 0;
}

absl::StatusOr<FolderClaim> FolderClaim::Take(const std::string& state) {
  const fs::path folder = state;
  ABSL_RETURN_IF_ERROR(PrepareStateFolder(state));
  if (const absl::Status made = MakePrivateFolder(folder / "logs"); !made.ok())
    return CannotKeepState(state, made.message());
  FolderClaim claim;
  claim.state_ = state;
  ABSL_ASSIGN_OR_RETURN(auto turn, WaitForLock(folder / "turn", TryToTake));
  if (FileLock::IsTaken(folder / "host")) {
    claim.role_ = Role::kGuest;
    ABSL_ASSIGN_OR_RETURN(claim.role_lock_,
                          WaitForLock(folder / "guests", FileLock::Share));
    return claim;
  }
  ABSL_ASSIGN_OR_RETURN(const bool served, HasStandaloneCoordinator(state));
  if (served) return claim;
  claim.role_ = Role::kHost;
  claim.turn_ = std::move(turn);
  ABSL_ASSIGN_OR_RETURN(claim.role_lock_,
                        WaitForLock(folder / "host", TryToTake));
  return claim;
}

void FolderClaim::Leave() {
  CHECK(role_ == Role::kGuest);
  role_lock_.reset();
}

bool FolderClaim::Rejoin(std::string_view address) {
  Leave();
  absl::StatusOr<FolderClaim> again = Take(state_);
  if (!again.ok() || again->role_ != Role::kGuest ||
      ReadAddress(state_) != address)
    return false;
  role_lock_ = std::move(again->role_lock_);
  return true;
}

void FolderClaim::AdmitGuests() {
  CHECK(role_ == Role::kHost);
  turn_.reset();
}

void FolderClaim::WaitForGuests() {
  CHECK(role_ == Role::kHost);
  // A host that never gave up its turn has no guests.
  if (turn_) return;
  const fs::path folder = state_;
  const auto alone = [&] {
    if (!turn_) {
      auto turn = TryToTake(folder / "turn");
      // In a folder that was removed, there is nobody to wait for.
      if (!turn.ok()) return !absl::IsFailedPrecondition(turn.status());
      turn_ = *std::move(turn);
    }
    return !absl::IsFailedPrecondition(TryToTake(folder / "guests").status());
  };
  WaitWithNotice(
      absl::StrFormat("another command on %s, for up to 30 s", state_),
      absl::Seconds(30), alone)
      .IgnoreError();
}

}  // namespace lockstep::client
