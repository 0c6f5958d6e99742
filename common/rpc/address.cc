#include "common/rpc/address.h"

#include <arpa/inet.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/base/messages.h"

namespace lockstep {

absl::Status CheckAddress(const std::string& address) {
  if (address.starts_with("unix:")) return absl::OkStatus();
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == std::string::npos || colon == 0 ||
      absl::StrContains(address, '/') ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 ||
      port > 65535) {
    return BadInput("%s is not an address; write HOST:PORT, such as %s",
                    Quoted(address), kDefaultAddress);
  }
  return absl::OkStatus();
}

absl::Status CheckWebAddress(const std::string& address) {
  if (!address.starts_with("unix:")) return CheckAddress(address);
  return BadInput("a browser cannot open %s; write HOST:PORT", Quoted(address));
}

std::string AddressHost(const std::string& address) {
  return address.substr(0, address.rfind(':'));
}

int AddressPort(const std::string& address) {
  int port = 0;
  return !address.starts_with("unix:") &&
                 absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port)
             ? port
             : 0;
}

bool IsLocalAddress(const std::string& address) {
  const std::string host = AddressHost(address);
  in_addr ip = {};
  return address.starts_with("unix:") || host == "localhost" ||
         host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 &&
          ntohl(ip.s_addr) >> 24 == 127);
}

}  // namespace lockstep
