// Downloads one file of a model, so that it survives broken connections and is
// checked against the hub's hash. HubModel decides where the file goes.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "common/interop/huggingface/web_request.h"

namespace lockstep {

// Whether an ETag is one of the hub's hashes: SHA-256 for a large file, and
// Git's for a small one.
bool IsHubHash(std::string_view etag);

// Fills the file `partial` with the request's body. It continues from what the
// file already holds, and from wherever a connection breaks. Unless `hash` is
// empty, the complete file must match it. Fails as SendWebRequest() does, or
// with Internal if it cannot write. The caller must keep other processes from
// writing the same file.
absl::Status DownloadTo(const std::filesystem::path& partial,
                        WebRequest request, const std::string& hash);

}  // namespace lockstep
