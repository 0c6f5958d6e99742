// Reads and writes a whole file that the user names, such as a model or a table
// of predictions, whether its path is local or starts with s3://. Data files go
// through Storage instead. An outage of S3 is Aborted.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/files/durable_file.h"

namespace lockstep {

// Refuses a file of more than `max_bytes`.
absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes);

// The file appears whole on Commit(), and not at all without it.
absl::StatusOr<std::unique_ptr<OutputFile>> CreateAnywhere(
    const std::string& path);

// Creates the file, writes `bytes` and commits it.
absl::Status WriteAnywhere(const std::string& path, std::string_view bytes);

}  // namespace lockstep
