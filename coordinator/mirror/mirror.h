// Keeps a copy of a state folder's runs elsewhere, and brings them back.
//
// Stores offer no lock, so a coordinator *claims* the mirror by writing a file,
// and the newest claim wins. Two rules keep a mirror whole whoever else writes.
// A newcomer claims first, and only then reads the index. A writer removes a
// file only after it has written an index without it, and has then seen that
// its claim is still the newest. So nothing that a newcomer needs is removed.
//
// A coordinator that finds the mirror in other hands turns to a subfolder,
// which is a mirror of its own.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/storage/file_handle.h"
#include "coordinator/mirror/mirror_folder.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// Not thread-safe. Its calls wait for the store, so only Restore() may hold up
// a coordinator.
class Mirror {
 public:
  // Calls its argument with the runs, which must not change meanwhile.
  using RunViewer =
      absl::FunctionRef<void(absl::FunctionRef<void(const RunTable&)>)>;

  // Refuses a `uri` that cannot be right. It does not touch the store.
  static absl::StatusOr<Mirror> Open(std::string uri,
                                     const std::filesystem::path& state);

  // Where it copies to.
  const std::string& uri() const { return folder_.uri(); }
  // Whether it has turned to a subfolder.
  bool is_aside() const { return folder_.uri() != given_; }

  // For a state folder without any record. It takes the mirror over, fetches
  // its files into `destination`, and returns the records of its runs.
  absl::StatusOr<std::vector<v1::JournalRecord>> Restore(
      const std::filesystem::path& destination);

  // Brings the mirror up to date with the runs, of which only those that have
  // `changed` since the last success need a look. After a failure the mirror is
  // still whole, and another call goes on where this one stopped.
  absl::Status Sync(RunViewer view, std::set<RunId> changed);

 private:
  // The names of the newest claim and index. Either may be empty.
  struct Head {
    std::string claim;
    std::string index;
  };

  Mirror(std::string uri, std::filesystem::path state);

  absl::Status Remember() const;
  absl::StatusOr<Head> ReadHead() const;
  bool Knows(std::string_view claim) const;
  // Whether this state folder wrote both, or was restored from them.
  bool IsOurs(const Head& head) const;
  absl::Status Claim(const Head& head);
  absl::StatusOr<std::vector<v1::JournalRecord>> Fetch(
      const std::filesystem::path& destination);
  // Claims the mirror or a subfolder, and learns which runs that holds.
  absl::Status Attach();
  // Notices files that others have removed, as a bucket's rule for expiry does.
  absl::Status ListFiles();
  // Detaches if the claim is no longer the newest.
  absl::Status CheckClaim();
  absl::Status CopyRun(RunViewer view, RunId id);
  // Returns false if the state folder no longer has the file.
  absl::StatusOr<bool> CopyFile(const std::string& name, FileHandle open);
  absl::Status RemoveUnused(const std::string& index);

  const std::string given_;
  const std::filesystem::path state_;
  MirrorFolder folder_;
  v1::MirrorMemory memory_;
  // This process's claim, or empty if it has none.
  std::string claim_;
  bool is_attached_ = false;
  // What the next index will say, and the files that the mirror has.
  std::map<RunId, v1::MirrorIndex::Run> runs_;
  std::set<std::string> files_;
  // Runs that must be looked at, whether or not they change again.
  std::set<RunId> stale_;
};

}  // namespace lockstep::coordinator
