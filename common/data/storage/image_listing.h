// The JPEG and PNG files that one path leads to. Together they are one
// v1::DataFile, which is read as a table with a row for each.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/path_walk.h"
#include "common/data/storage/storage.h"

namespace lockstep {

struct ImageListing {
  struct Entry {
    std::string name;  // Its path below `folder`.
    int64_t bytes = 0;
  };

  // The folder that the path names, or else the one that holds what it names.
  std::string folder;
  std::vector<Entry> images;  // In natural order.
  // Of their names and sizes. The pieces' checksums cover their bytes.
  std::string fingerprint;

  // As the user wrote the folder.
  std::string PathOf(const Entry& image) const;
};

// Picks the images among the files that `path` led to. Those in folders that
// are no images are added to `passed_over`.
v1::DataFile ImageFolderOf(const Storage& storage, const std::string& path,
                           const WalkedFiles& walked,
                           std::vector<std::string>& passed_over);

// The images of a file that has `images`. Fails if they do not match its
// fingerprint.
absl::StatusOr<std::shared_ptr<const ImageListing>> ListImages(
    const Storage& storage, const v1::DataFile& file);

// The same file in the form that an upload needs, which lists its images.
absl::StatusOr<v1::DataFile> WithImageNames(const Storage& storage,
                                            v1::DataFile file);

}  // namespace lockstep
