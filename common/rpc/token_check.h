// Where tokens are checked. Each gRPC call to a secured daemon passes through
// AuthorizeCall(), which transport.cc installs on every TLS server, before any
// service sees it. The web port checks its tokens with HeaderHasToken().
// docs/security.md lists what each token opens.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "common/rpc/credentials.h"

namespace lockstep {

// Decides whether a call to `method`, such as /lockstep.v1.Runs/Submit, may go
// ahead with this `authorization` header. Returns Unauthenticated unless the
// header has the client's or the worker's token, and PermissionDenied if the
// method is for the other role.
absl::Status AuthorizeCall(std::string_view method,
                           std::string_view authorization,
                           const Credentials& credentials);

// Whether an Authorization header has the token, after "Bearer" or as the
// password of "Basic", which is what a browser sends.
bool HeaderHasToken(std::string_view header, std::string_view token);

// Compares in a time that does not depend on where the two differ, so that
// timing cannot reveal the secret. Nothing matches an empty secret.
bool IsSameSecret(std::string_view given, std::string_view secret);

}  // namespace lockstep
