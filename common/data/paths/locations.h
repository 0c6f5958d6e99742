// The syntax of the paths that a job or a command may name: local ones, and the
// URLs of stores. Nothing here touches a disk or the network.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace lockstep {

enum class StoreKind { kS3, kGcs, kAzure, kHdfs };

// The parts of SCHEME://AUTHORITY/PATH. Nothing in it is percent-encoded.
struct StoreUrl {
  StoreKind store;
  // A bucket, CONTAINER@HOST in Azure, or the name node of HDFS, if any.
  std::string_view authority;
  // Empty, or it starts with a slash.
  std::string_view path;
};

// Returns nothing for a local path, and for a scheme that lockstep lacks.
std::optional<StoreUrl> ParseStoreUrl(std::string_view path);

// Whether the path starts like s3://a or dbfs:/a.
bool HasScheme(std::string_view path);

// Accepts a local path or a store's URL. Any other scheme is InvalidArgument,
// and so is a URL with credentials or settings in it, because a job is stored
// and shown.
absl::Status CheckLocation(std::string_view path);

// With one slash between them, unless `folder` is empty.
std::string JoinedPath(std::string_view folder, std::string_view name);
// The other way round, for a `path` that starts with `folder`.
std::string PathBelow(std::string_view folder, std::string_view path);

// Puts the current folder before a relative local path.
std::string AbsolutePath(const std::string& path);

}  // namespace lockstep
