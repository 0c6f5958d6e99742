// A file that is read a range at a time, wherever its bytes are. Parts of such
// files can be joined to a new one without reading them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/tensors/safetensors.h"

namespace lockstep {

struct FileSource {
  // Hands `take` all of it, a few hundred KiB at a time.
  absl::Status ReadAll(
      absl::FunctionRef<absl::Status(std::string_view)> take) const;
  FileSource Part(int64_t offset, int64_t count) const;

  int64_t size = 0;
  // The range must lie within the file.
  std::function<absl::StatusOr<std::string>(int64_t offset, int64_t count)>
      read;
};

FileSource FileInMemory(std::string bytes);
FileSource JoinedFile(std::vector<FileSource> parts);

// The bytes before the first tensor, or nothing if it is no safetensors file.
absl::StatusOr<std::string> ReadHeaderBytes(const FileSource& file);
// Returns DataLoss if the file has no sound header.
absl::StatusOr<SafetensorsHeader> ReadHeader(const FileSource& file);

}  // namespace lockstep
