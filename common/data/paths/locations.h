// The kinds of path that a job or a command may name.
#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace lockstep {

inline constexpr std::string_view kS3Prefix = "s3://";

inline bool IsS3(std::string_view path) { return path.starts_with(kS3Prefix); }

// Whether the path starts like s3://a or dbfs:/a.
bool HasScheme(std::string_view path);

// Accepts a local path, and s3://BUCKET/KEY without keys or settings.
absl::Status CheckLocation(std::string_view path);

}  // namespace lockstep
