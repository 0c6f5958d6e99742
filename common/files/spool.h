// Collects bytes that may be too many for memory, such as a model's download.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/shared_span.h"
#include "common/files/scratch_file.h"

namespace lockstep {

// It keeps them in memory up to a limit, and beyond that in a ScratchFile,
// whose errors it has. Not thread-safe.
class Spool {
 public:
  static constexpr int64_t kHeldBytes = 16 << 20;

  explicit Spool(std::string folder = DefaultScratchFolder(),
                 int64_t held_bytes = kHeldBytes)
      : folder_(std::move(folder)), held_bytes_(held_bytes) {}

  absl::Status Append(std::string_view bytes);
  // All that was appended. If that is in the file, the result maps it.
  absl::StatusOr<SharedBytes> Finish() &&;

 private:
  absl::Status Flush();

  std::string folder_;
  int64_t held_bytes_;
  std::unique_ptr<ScratchFile> file_;
  int64_t written_ = 0;
  std::string held_;
};

}  // namespace lockstep
