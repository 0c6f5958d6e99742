// The syntax of the paths that a job or a command may name: local, or s3://.
// Nothing here touches a disk or the network.
#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace lockstep {

inline constexpr std::string_view kS3Prefix = "s3://";

inline bool IsS3(std::string_view path) { return path.starts_with(kS3Prefix); }

// Whether the path starts like s3://a or dbfs:/a.
bool HasScheme(std::string_view path);

// Accepts a local path or s3://BUCKET/KEY. Any other scheme is InvalidArgument,
// and so is a URL with credentials or settings in it, because a job is stored
// and shown.
absl::Status CheckLocation(std::string_view path);

}  // namespace lockstep
