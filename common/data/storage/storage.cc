#include "common/data/storage/storage.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "arrow/io/file.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"

namespace lockstep {
namespace {

// Each copy holds a file descriptor.
constexpr int64_t kMaxCopies = 256;

// An upload is one long file at the coordinator, with the data files end to
// end.
FileHandle OpenUploaded(const Storage::Options& options,
                        const v1::DataFile& file) {
  return MakeFileHandle(
      file.bytes(),
      [read = options.read_upload, start = file.upload_offset(),
       path = file.path()](int64_t offset, absl::Span<char> bytes) {
        const int64_t size = std::ssize(bytes);
        for (int64_t done = 0; done < size; done += kReadBytes) {
          const absl::StatusOr<std::string> piece =
              read(start + offset + done, std::min(kReadBytes, size - done));
          if (!piece.ok()) {
            return absl::AbortedError(absl::StrFormat(
                "cannot read %s: the coordinator did not send it: %s", path,
                piece.status().message()));
          }
          piece->copy(&bytes[done], size - done);
        }
        return absl::OkStatus();
      });
}

}  // namespace

bool Storage::IsRemote(const v1::DataFile& file) const {
  return has_upload() || HasScheme(file.path());
}

absl::Status Storage::CheckAllowed(const std::string& path) const {
  return options_.roots.Allow(path)
             ? absl::OkStatus()
             : options_.roots.Refusal(path, options_.where);
}

absl::StatusOr<FileHandle> Storage::Open(const v1::DataFile& file) const {
  if (has_upload()) return OpenUploaded(options_, file);
  ABSL_RETURN_IF_ERROR(CheckAllowed(file.path()));
  FileHandle handle;
  if (HasScheme(file.path())) {
    ABSL_ASSIGN_OR_RETURN(handle, OpenAnywhere(file.path()));
  } else {
    const int descriptor = open(file.path().c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
      return BadInput("cannot read %s%s: %s%s", file.path(), options_.where,
                      std::strerror(errno),
                      file.has_snapshot() && errno == ENOENT
                          ? "; a VACUUM removes the files of a table's older "
                            "versions, so start a new run on a newer one"
                          : "");
    }
    handle = arrow::io::ReadableFile::Open(descriptor).ValueOr(nullptr);
    // A link may have been redirected between the check and open(), so check
    // the file that was really opened too.
    if (!options_.roots.Allow(absl::StrCat("/proc/self/fd/", descriptor)))
      return options_.roots.Refusal(file.path(), options_.where);
  }
  if (!handle || handle->GetSize().ValueOr(-1) != file.bytes())
    return ChangedError(file);
  return handle;
}

absl::StatusOr<FileHandle> Storage::OpenCached(
    const v1::DataFile& file,
    absl::FunctionRef<absl::Status(ScratchFile&)> fill) const {
  ABSL_ASSIGN_OR_RETURN(
      auto copy, copies_.GetOrFill(DiskCache::KeyOf(file.path()),
                                   {options_.cache_bytes, kMaxCopies}, fill));
  return OpenScratch(std::move(copy));
}

absl::Status Storage::ChangedError(const v1::DataFile& file) const {
  if (has_upload()) {
    return BadInput(
        "the uploaded copy of %s is not the file that the run began with; if "
        "the coordinator's disk has damaged it, submit the job again",
        file.path());
  }
  return BadInput(
      "%s%s has changed since the run began, and a run can go on only with the "
      "data that it began with",
      file.path(), options_.where);
}

}  // namespace lockstep
