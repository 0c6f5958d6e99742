// Temporary disk space for the caches of data that does not fit in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace lockstep {

// $TMPDIR or else /var/tmp, which unlike /tmp is seldom held in memory.
std::string DefaultScratchFolder();

// ResourceExhausted for that errno, with advice on choosing another folder. Its
// payload tells it from other shortages, such as that of a GPU's memory.
absl::Status CacheFolderError(const std::string& folder, int error);
bool IsCacheFolderError(const absl::Status& status);

// A sparse file without a name, so that no other process can contend for it and
// even a kill leaves nothing behind. Thread-safe. Every failure is a
// CacheFolderError.
class ScratchFile {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchFile>> Create(
      const std::string& folder);
  ~ScratchFile();

  absl::Status Write(int64_t offset, std::string_view bytes) const;
  absl::Status Read(int64_t offset, int64_t size, void* bytes) const;
  // Gives the space back, where the file system can.
  void Discard(int64_t offset, int64_t size) const;

  int descriptor() const { return descriptor_; }

 private:
  ScratchFile(std::string folder, int descriptor)
      : folder_(std::move(folder)), descriptor_(descriptor) {}

  const std::string folder_;
  const int descriptor_;
};

}  // namespace lockstep
