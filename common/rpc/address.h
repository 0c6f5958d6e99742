// The addresses that users give for gRPC and web ports: HOST:PORT, or unix:PATH
// for a Unix socket.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace lockstep {

inline constexpr char kDefaultAddress[] = "127.0.0.1:7070";

// Returns InvalidArgument unless the address has one of the two forms.
absl::Status CheckAddress(const std::string& address);
// The same for a web port, which cannot be a Unix socket.
absl::Status CheckWebAddress(const std::string& address);

// What comes before the port. An IPv6 address keeps its brackets.
std::string AddressHost(const std::string& address);
// It is 0 for a Unix socket, and for an address that asks for any free port.
int AddressPort(const std::string& address);

// Whether only this machine can reach the address.
bool IsLocalAddress(const std::string& address);

}  // namespace lockstep
