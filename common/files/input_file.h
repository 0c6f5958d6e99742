// Reads a local file that may be larger than memory: a range at a time, or
// through a mapping.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/shared_span.h"

namespace lockstep {

// It stays readable if the file is removed, or replaced by a rename.
// Thread-safe.
class InputFile {
 public:
  // NotFound if there is no such file. Other failures are InvalidArgument.
  static absl::StatusOr<std::shared_ptr<const InputFile>> Open(
      const std::string& path);
  ~InputFile();

  int64_t size() const { return opened_.st_size; }

  absl::StatusOr<std::string> Read(int64_t offset, int64_t size) const;
  // The result does not need this object. If the file is cut short, the rest
  // reads as zeros.
  absl::StatusOr<SharedBytes> Map() const;
  // Whether someone has written into the file since it was opened, which a
  // mapping would show.
  bool HasChanged() const;

 private:
  InputFile(std::string path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  const std::string path_;
  const int descriptor_;
  struct stat opened_ = {};
};

// Maps the first `size` bytes of an open file, for reading. Messages call it
// `path`.
absl::StatusOr<SharedBytes> MapFile(int descriptor, int64_t size,
                                    const std::string& path);

}  // namespace lockstep
