#include "common/data/storage/storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "arrow/io/file.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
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

absl::StatusOr<FileHandle> Storage::OpenUploadedImage(
    const std::string& path) const {
  const std::lock_guard lock(mutex_);
  const bool is_indexed = !uploaded_images_.empty();
  for (int i = 0; !is_indexed && i < options_.upload.paths_size(); ++i) {
    for (const v1::DataFile& file : options_.upload.paths(i).files()) {
      const v1::ImageFolder& sent = file.images();
      int64_t offset = file.upload_offset();
      for (int j = 0; j < std::min(sent.names_size(), sent.bytes_size()); ++j) {
        uploaded_images_[AbsolutePath(JoinedPath(file.path(), sent.names(j)))] =
            {offset, sent.bytes(j)};
        offset += sent.bytes(j);
      }
    }
  }
  const auto found = uploaded_images_.find(AbsolutePath(path));
  if (found == uploaded_images_.end()) {
    return BadInput(
        "was not uploaded, as it is missing or is no JPEG or PNG image; "
        "correct the path");
  }
  v1::DataFile file;
  file.set_path(path);
  file.set_upload_offset(found->second.offset);
  file.set_bytes(found->second.bytes);
  return OpenUploaded(options_, file);
}

absl::StatusOr<FileHandle> Storage::OpenImage(const std::string& path) const {
  if (has_upload()) return OpenUploadedImage(path);
  ABSL_RETURN_IF_ERROR(CheckAllowed(path));
  if (HasScheme(path)) {
    const absl::Status known = CheckLocation(path);
    absl::StatusOr<FileHandle> handle = known.ok() ? OpenAnywhere(path) : known;
    if (!absl::IsInvalidArgument(handle.status())) return handle;
    return BadInput("cannot be read%s (%s); correct the path", options_.where,
                    handle.status().message());
  }
  // Without O_NONBLOCK, a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (const int error = errno; descriptor < 0) {
    if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EIO) {
      return absl::AbortedError(absl::StrFormat("cannot read %s%s: %s",
                                                Printable(path), options_.where,
                                                std::strerror(error)));
    }
    return BadInput("cannot be read%s (%s); correct the path", options_.where,
                    std::strerror(error));
  }
  const absl::Cleanup close_it = [&] { close(descriptor); };
  // As in Open().
  if (!options_.roots.Allow(absl::StrCat("/proc/self/fd/", descriptor)))
    return options_.roots.Refusal(path, options_.where);
  struct stat found = {};
  if (fstat(descriptor, &found) != 0 || !S_ISREG(found.st_mode))
    return BadInput("is a folder, a pipe or a device; name an image file");
  const auto handle =
      arrow::io::ReadableFile::Open(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (handle.ok()) return *handle;
  return absl::AbortedError(absl::StrFormat("cannot read %s%s: %s",
                                            Printable(path), options_.where,
                                            handle.status().message()));
}

absl::StatusOr<std::string> Storage::ReadImage(const std::string& path) const {
  ABSL_ASSIGN_OR_RETURN(const FileHandle handle, OpenImage(path));
  const int64_t size = handle->GetSize().ValueOr(0);
  if (size > kMaxImageBytes) {
    return BadInput("has %s bytes, over the limit of %s; shrink it",
                    Grouped(size), Grouped(kMaxImageBytes));
  }
  std::string bytes;
  ABSL_RETURN_IF_ERROR(
      ReadRange(*handle, path, 0, size, [&](std::string_view piece) {
        bytes += piece;
        return absl::OkStatus();
      }));
  return bytes;
}

void Storage::KeepListing(const v1::DataFile& file,
                          std::shared_ptr<const ImageListing> listing) const {
  const std::lock_guard lock(mutex_);
  listings_[{file.path(), file.upload_offset()}] = std::move(listing);
}

std::shared_ptr<const ImageListing> Storage::KeptListing(
    const v1::DataFile& file) const {
  const std::lock_guard lock(mutex_);
  return listings_[{file.path(), file.upload_offset()}];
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
