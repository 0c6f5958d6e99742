// One HTTP request through libcurl, and the rule for trying it again. The hub's
// protocol is built on these in model_hub.h and hub_download.h.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/interop/huggingface/download_listener.h"

namespace lockstep {

struct WebRequest {
  std::string url;
  // A bearer token, or empty. It is not passed on in a redirection to another
  // host.
  std::string token;
  // If set, it hears of a large transfer under this `title`.
  DownloadListener* listener = nullptr;
  std::string title;
  // The first byte that is wanted. A server may still send the whole file.
  int64_t from = 0;
  // Gets each piece of a successful response's body, with its offset in the
  // whole file. Without it, the request is a HEAD.
  std::function<absl::Status(int64_t, std::string_view)> take_body;
};

struct WebResponse {
  // Empty if there is none. `name` is in lower case.
  std::string Header(const std::string& name) const;

  int code = 0;
  std::map<std::string, std::string> headers;
};

// Blocks, and returns the responses of any redirections followed by the final
// one. Fails with Unavailable if the server cannot be reached, stalls, breaks
// off or is busy, with Unknown if it cannot be trusted or understood, and with
// Aborted on a stop signal.
absl::StatusOr<std::vector<WebResponse>> SendWebRequest(
    const WebRequest& request);

// Repeats `attempt` while it returns Unavailable, with exponential backoff or
// the pause that the server asked for. Gives up after six attempts in a row
// that do not raise `progress`, so a download that keeps advancing goes on.
absl::Status WithRetries(
    absl::FunctionRef<absl::Status()> attempt,
    absl::FunctionRef<int64_t()> progress = [] { return 0; });

}  // namespace lockstep
