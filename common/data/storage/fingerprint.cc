#include "common/data/storage/fingerprint.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/image_listing.h"

namespace lockstep {
namespace {

constexpr std::string_view kPartial = "ends-";
constexpr int64_t kEndBytes = 64 << 10;

bool IsPartial(std::string_view fingerprint) {
  return fingerprint.starts_with(kPartial);
}

// The same bytes in another partition are different data.
std::string Identity(const v1::DataFile& file, std::string_view fingerprint) {
  std::string identity(fingerprint);
  for (const v1::Partition& partition : file.partitions())
    absl::StrAppend(&identity, "/", partition.column(), "=", partition.value());
  return identity;
}

void MoveTo(const v1::DataFile& present, v1::DataFile& file) {
  file.set_path(present.path());
  file.set_bytes(present.bytes());
  file.set_modified_unix_nanos(present.modified_unix_nanos());
  file.set_upload_offset(present.upload_offset());
  if (present.has_images()) *file.mutable_images() = present.images();
  present.has_snapshot() ? file.set_snapshot(present.snapshot())
                         : file.clear_snapshot();
}

}  // namespace

absl::StatusOr<std::string> Fingerprint(const Storage& storage,
                                        const v1::DataFile& file, bool whole,
                                        const Interrupted& interrupted) {
  if (file.has_images()) {
    ABSL_ASSIGN_OR_RETURN(const auto listing, ListImages(storage, file));
    return listing->fingerprint;
  }
  ABSL_ASSIGN_OR_RETURN(const FileHandle handle, storage.Open(file));
  Digester digester;
  const auto add = [&](int64_t begin, int64_t end) {
    return ReadRange(
        *handle, file.path(), begin, end, [&](std::string_view bytes) {
          digester.Add(bytes);
          return interrupted() ? absl::CancelledError() : absl::OkStatus();
        });
  };
  const int64_t size = file.bytes();
  const int64_t head = whole ? size : std::min(size, kEndBytes);
  ABSL_RETURN_IF_ERROR(add(0, head));
  if (whole) return digester.Finish();
  ABSL_RETURN_IF_ERROR(add(std::max(head, size - kEndBytes), size));
  digester.Add(absl::StrCat(size));
  return absl::StrCat(kPartial, digester.Finish());
}

bool MayHaveChanged(const v1::DataFile& planned, const v1::DataFile& present) {
  if (!IsPartial(planned.fingerprint())) return false;
  if (planned.path() != present.path() ||
      planned.modified_unix_nanos() != present.modified_unix_nanos())
    return true;
  // Nobody can set the time of a store's object back.
  if (HasScheme(present.path())) return false;
  // A write gives mtime and ctime the same value. Setting mtime back moves
  // ctime, and so does renaming another file to this name.
  struct stat file = {};
  return stat(present.path().c_str(), &file) != 0 ||
         file.st_mtim.tv_sec != file.st_ctim.tv_sec ||
         file.st_mtim.tv_nsec != file.st_ctim.tv_nsec;
}

absl::StatusOr<v1::DataFiles> LocateFiles(
    const Storage& storage, const std::vector<v1::DataFile>& present,
    v1::DataFiles planned, const Interrupted& interrupted) {
  const bool whole = std::ranges::none_of(planned.files(), IsPartial,
                                          &v1::DataFile::fingerprint);
  std::map<std::string_view, const v1::DataFile*> by_path;
  for (const v1::DataFile& file : planned.files()) by_path[file.path()] = &file;

  std::multimap<std::string, const v1::DataFile*> unclaimed;  // By identity.
  for (const v1::DataFile& file : present) {
    // A large data set has too many files for every worker to open them all. So
    // a file with the planned path, size and time is taken on trust.
    const v1::DataFile* const known = by_path[file.path()];
    const bool trusted =
        !whole && known && !file.has_images() &&
        known->bytes() == file.bytes() &&
        known->modified_unix_nanos() == file.modified_unix_nanos();
    ABSL_ASSIGN_OR_RETURN(const std::string fingerprint,
                          trusted
                              ? known->fingerprint()
                              : Fingerprint(storage, file, whole, interrupted));
    unclaimed.emplace(Identity(file, fingerprint), &file);
  }
  const v1::DataFile* lost = nullptr;
  for (v1::DataFile& file : *planned.mutable_files()) {
    if (auto found = unclaimed.extract(Identity(file, file.fingerprint()))) {
      MoveTo(*found.mapped(), file);
    } else {
      lost = &file;
    }
  }
  if (unclaimed.empty() && !lost) return planned;
  if (!unclaimed.empty() && lost)
    return storage.ChangedError(*unclaimed.begin()->second);
  return BadInput(
      "%s%s %s, and a run can go on only with the data that it began with",
      (lost ? lost : unclaimed.begin()->second)->path(),
      storage.options().where,
      lost ? "is gone" : "has been added since the run began");
}

}  // namespace lockstep
