#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "common/interop/huggingface/web_request.h"

namespace lockstep::client {

// Whether an ETag is one of the hub's hashes: SHA-256 for a large file, and
// Git's for a small one.
bool IsHubHash(std::string_view etag);

// Fills the file `partial` with the request's body, going on from what it
// holds and from where a connection breaks. Unless `hash` is empty, the whole
// must match it. Fails as Send() does, or with Internal if it cannot write.
absl::Status DownloadTo(const std::filesystem::path& partial,
                        WebRequest request, const std::string& hash);

}  // namespace lockstep::client
