// Sends requests to S3 through the AWS SDK, with lockstep's retries, timeouts
// and error messages. Only objects.cc uses it. Arrow's S3 file system is not
// used, because it hides the HTTP status, the proxies and the choice of
// checksums.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "aws/s3/S3Errors.h"

namespace Aws::S3 {  // NOLINT(readability-identifier-naming)
class S3Client;
}

namespace lockstep::s3 {

using Error = Aws::S3::S3Error;
// Sends one request, and returns its error if it has one.
using Request =
    absl::FunctionRef<std::optional<Error>(const Aws::S3::S3Client&)>;

// Runs `request` with the bucket's client, which retries transient failures. It
// runs it again if the bucket turns out to be in another region. The SDK's
// objects may be used only within `request`. Thread-safe.
//
// The error names `url`. It is NotFound for a missing key, FailedPrecondition
// for a missing bucket, PermissionDenied for a refusal, Aborted for an outage,
// and otherwise InvalidArgument.
absl::Status Send(const std::string& bucket, const std::string& url,
                  Request request);

// Ends the requests in flight, and makes later ones fail.
void Disconnect();

}  // namespace lockstep::s3
