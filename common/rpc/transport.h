// gRPC settings, which a channel and its server must choose together.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace grpc {
class Channel;
class Server;
class Service;
class Status;
}  // namespace grpc

namespace lockstep {

inline constexpr char kDefaultAddress[] = "127.0.0.1:7070";

// Accepts HOST:PORT and unix:PATH.
absl::Status CheckAddress(const std::string& address);

// Whether only this machine can reach the address.
bool IsLocalAddress(const std::string& address);

// Calls on it fail within ten seconds of the server falling silent.
std::shared_ptr<grpc::Channel> NewChannel(const std::string& address);
// Port 0 stands for any free port, which then replaces it in `address`.
absl::StatusOr<std::unique_ptr<grpc::Server>> StartServer(
    std::string& address, const std::vector<grpc::Service*>& services);

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace lockstep
