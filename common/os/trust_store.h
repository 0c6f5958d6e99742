#pragma once

#include <string>

namespace lockstep {

// The file of the authorities that public servers are checked against: the one
// that `variable` or $SSL_CERT_FILE names, or the system's, or the package's.
// Empty leaves the choice to the library.
std::string TrustStore(const char* variable);

}  // namespace lockstep
