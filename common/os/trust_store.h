// Finds the CA bundle that S3 stores and the Hugging Face Hub are verified
// against.
//
// The libraries cannot do this for a package that runs on any distribution.
// OpenSSL and libcurl know only the one path that they were built with, and the
// searches in gRPC and aws-c-io are not part of their public headers.
#pragma once

#include <string>

namespace lockstep {

// Returns the file that the environment `variable` or $SSL_CERT_FILE names, or
// else the system's, or else the package's. If there is none it returns an
// empty string, which leaves the choice to the library.
std::string TrustStore(const char* variable);

}  // namespace lockstep
