// Reads local files. common/data/storage reads data, which may also be in S3.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace lockstep {

// Hands the file to `take` piece by piece, and stops at its first error.
// Returns InvalidArgument if the file cannot be read.
absl::Status ReadInPieces(
    const std::string& path,
    absl::FunctionRef<absl::Status(std::string_view)> take);

// Reads the whole file. Returns InvalidArgument if it cannot be read or has
// more than `max_bytes`, which for a regular file is found without reading it.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t max_bytes);

// The error that ReadFile() gives for a file above the limit.
absl::Status TooLargeError(const std::string& path, int64_t max_bytes);

}  // namespace lockstep
