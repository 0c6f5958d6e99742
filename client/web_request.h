#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep::client {

struct WebRequest {
  std::string url;
  // Goes only to the URL's own host.
  std::string token;
  // Of the progress that a long download shows on stderr.
  std::string title;
  // Also gets those of redirections.
  std::function<void(std::string_view, std::string_view)> take_header;
  // Gets only the body of a success. Without it, the request is a HEAD.
  std::function<absl::Status(std::string_view)> take_body;
};

// Returns the HTTP status. Unavailable if the server cannot be reached or
// stalls, and Aborted on a stop signal.
absl::StatusOr<int> Send(const WebRequest& request);

}  // namespace lockstep::client
