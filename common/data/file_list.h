#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace lockstep {

// The data files that `paths` name, each once. A folder or a glob gives its
// files in byte order. A path that gives none is InvalidArgument.
absl::StatusOr<std::vector<std::string>> ListDataFiles(
    absl::Span<const std::string> paths);

// A digest of the file's bytes.
absl::StatusOr<std::string> Fingerprint(const std::string& path);

}  // namespace lockstep
