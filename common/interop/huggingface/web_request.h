#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace lockstep::client {

struct WebRequest {
  std::string url;
  // Goes only to the URL's own host.
  std::string token;
  // Of the progress that a long download shows on stderr.
  std::string title;
  // The first byte that is wanted. A server may send them all even so.
  int64_t from = 0;
  // Gets only the body of a success, each piece with its place in the whole.
  // Without it, the request is a HEAD.
  std::function<absl::Status(int64_t, std::string_view)> take_body;
};

struct WebResponse {
  // Empty if there is none. `name` is in lower case.
  std::string Header(const std::string& name) const;

  int code = 0;
  std::map<std::string, std::string> headers;
};

// Returns the responses of any redirections, and then the last. Unavailable if
// the server cannot be reached, stalls, breaks off or is busy, Unknown if it
// cannot be trusted or understood, and Aborted on a stop signal.
absl::StatusOr<std::vector<WebResponse>> Send(const WebRequest& request);

// Calls `attempt` again while it is Unavailable, with pauses that grow or that
// the server has asked for. Gives up after six in a row that leave `progress`
// no higher than it has been.
absl::Status WithRetries(
    absl::FunctionRef<absl::Status()> attempt,
    absl::FunctionRef<int64_t()> progress = [] { return 0; });

}  // namespace lockstep::client
