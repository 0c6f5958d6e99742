#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/paths/data_roots.h"
#include "common/os/files.h"
#include "common/os/pulse.h"
#include "common/os/scratch_file.h"
#include "proto/plan.pb.h"

namespace arrow {
class Status;
namespace io {
class RandomAccessFile;
}
}  // namespace arrow

namespace lockstep {

using FileHandle = std::shared_ptr<arrow::io::RandomAccessFile>;

// One process's way to the bytes of one job's data files: on a disk, in S3 or
// at the coordinator. Thread-safe.
class Storage {
 public:
  struct Options {
    std::string cache_folder = DefaultScratchFolder();
    // Follows a path in a message about what is there: " on worker w1".
    std::string where;
    // If it has paths, they stand for all others.
    v1::Upload upload;
    // Returns all `size` bytes from `offset` of the upload, or fails.
    std::function<absl::StatusOr<std::string>(int64_t offset, int64_t size)>
        read_upload;
    DataRoots roots;
    // Of the files that Keep() holds, beside the newest.
    int64_t kept_bytes = INT64_MAX;
  };

  Storage() = default;
  explicit Storage(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }
  bool has_upload() const { return !options_.upload.paths().empty(); }

  // Whether each read costs a round trip.
  bool IsRemote(const v1::DataFile& file) const;

  // Whether the roots allow it.
  absl::Status CheckAllowed(const std::string& path) const;

  // Fails if the file's size is no longer the one that was listed.
  absl::StatusOr<FileHandle> Open(const v1::DataFile& file) const;

  // A file in the cache folder. The first caller for a `key` fills it, and it
  // lasts until newer ones need the room.
  absl::StatusOr<FileHandle> Keep(
      const std::string& key,
      absl::FunctionRef<absl::Status(ScratchFile&)> fill) const;

  absl::Status ChangedError(const v1::DataFile& file) const;

 private:
  struct Kept {
    std::mutex filling;
    FileHandle file;
    int64_t bytes = 0;
  };

  const Options options_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<Kept>> kept_;
  mutable std::deque<std::string> filled_;  // From old to new.
  mutable int64_t kept_bytes_ = 0;
};

// The handle keeps the bytes after `file` is gone.
absl::StatusOr<FileHandle> OpenScratch(const ScratchFile& file);

// Hands `take` the bytes [begin, end), which must exist, piece by piece.
absl::Status ReadRange(arrow::io::RandomAccessFile& file,
                       const std::string& path, int64_t begin, int64_t end,
                       absl::FunctionRef<absl::Status(std::string_view)> take);

// OK unless `status` says that the bytes could not be had, as opposed to their
// being wrong. It is Aborted if trying again may help.
absl::Status TransportError(const std::string& path,
                            const arrow::Status& status);

// ReadFile, DurableFile::Create and WriteDurably, for a path that may also be
// in S3.
absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes);
absl::StatusOr<std::unique_ptr<OutputFile>> CreateAnywhere(
    const std::string& path);
absl::Status WriteAnywhere(const std::string& path, std::string_view bytes);

}  // namespace lockstep
