// Opens a model file or a checkpoint, which may not fit in memory.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/base/shared_span.h"
#include "common/files/input_file.h"

namespace lockstep {

// From this size on, a model is mapped, and has checksums for its blocks.
inline constexpr int64_t kLargeModelBytes = 64 << 20;

struct WholeFile {
  SharedBytes bytes;
  // Set if `bytes` map the user's own file, and so would change with it.
  std::shared_ptr<const InputFile> mapped;
};

// A small file is read, and a large one is mapped. If that is in a store or a
// pipe, what is mapped is a temporary copy. Of a file that does not start as
// safetensors do, the result may have only the start.
absl::StatusOr<WholeFile> OpenWholeFile(const std::string& path);
// The same for a path that is never taken for a URL.
absl::StatusOr<WholeFile> OpenLocalFile(const std::string& path);

}  // namespace lockstep
