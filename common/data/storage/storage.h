// Opens a job's data files, wherever they are: on a disk, in a store, or at the
// coordinator after `submit --upload`. The readers above it see only a
// FileHandle. file_list.h finds the files in the first place.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/paths/data_roots.h"
#include "common/data/storage/disk_cache.h"
#include "common/data/storage/file_handle.h"
#include "common/files/scratch_file.h"
#include "common/os/progress_relay.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct ImageListing;

// One process's access to the data files of one job. Thread-safe. A file that
// is missing, has changed or may not be read is InvalidArgument, and an outage
// of a store or of the coordinator is Aborted.
class Storage {
 public:
  struct Options {
    std::string cache_folder = DefaultScratchFolder();
    // Follows a path in messages, to say whose file system it is on. An example
    // is " on worker w1".
    std::string where;
    // If it has any paths, every file is read from the upload.
    v1::Upload upload;
    // Returns all `size` bytes from `offset` of the upload, or fails. Several
    // threads may call it at once.
    std::function<absl::StatusOr<std::string>(int64_t offset, int64_t size)>
        read_upload;
    DataRoots roots;
    // The limit for the copies that OpenCached() keeps.
    int64_t cache_bytes = INT64_MAX;
  };

  Storage() = default;
  explicit Storage(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }
  bool has_upload() const { return !options_.upload.paths().empty(); }

  // Whether each read of the file costs a round trip over the network.
  bool IsRemote(const v1::DataFile& file) const;

  // Fails with DataRoots::Refusal() if the path lies outside the data roots.
  absl::Status CheckAllowed(const std::string& path) const;

  // Fails if the file's size is no longer the one that was listed.
  absl::StatusOr<FileHandle> Open(const v1::DataFile& file) const;

  // Opens a copy of `file` in the cache folder, such as its unpacked text. If
  // there is none yet, `fill` writes it. The oldest copies make way for a new
  // one, which stays even if it is larger than `cache_bytes`.
  absl::StatusOr<FileHandle> OpenCached(
      const v1::DataFile& file,
      absl::FunctionRef<absl::Status(ScratchFile&)> fill) const;

  // The whole of an image file, of a folder or named by a cell. A fault of the
  // file's own is worded to follow its path.
  absl::StatusOr<std::string> ReadImage(const std::string& path) const;

  // A folder of images is opened for each task and by each reader, and is too
  // large to be listed so often. KeptListing() is null if it has none.
  void KeepListing(const v1::DataFile& file,
                   std::shared_ptr<const ImageListing> listing) const;
  std::shared_ptr<const ImageListing> KeptListing(
      const v1::DataFile& file) const;

  // The error for a file that is not what the first pass found.
  absl::Status ChangedError(const v1::DataFile& file) const;

 private:
  // Where an image's bytes are in the upload.
  struct UploadedImage {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  absl::StatusOr<FileHandle> OpenImage(const std::string& path) const;
  absl::StatusOr<FileHandle> OpenUploadedImage(const std::string& path) const;

  const Options options_;
  mutable DiskCache copies_{options_.cache_folder};

  mutable std::mutex mutex_;  // Guards what follows it.
  // By path and upload_offset.
  mutable std::map<std::pair<std::string, int64_t>,
                   std::shared_ptr<const ImageListing>>
      listings_;
  // By absolute path. It is filled on first use.
  mutable std::map<std::string, UploadedImage> uploaded_images_;
};

}  // namespace lockstep
