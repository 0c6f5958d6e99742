#include "common/os/trust_store.h"

#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "common/os/process.h"

namespace lockstep {

std::string TrustStore(const char* variable) {
  for (const char* name : {variable, "SSL_CERT_FILE"}) {
    if (const char* const path = std::getenv(name); path && *path) return path;
  }
  // Debian's, Red Hat's and SUSE's, and the one that `./dev package` adds.
  const std::vector<std::string> places = {
      "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
      "/etc/ssl/ca-bundle.pem",
      SiblingProgram("../share/lockstep/ca-certificates.crt")};
  for (const std::string& path : places) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

}  // namespace lockstep
