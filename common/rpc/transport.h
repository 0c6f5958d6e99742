// gRPC settings, which a channel and its server must choose together.
#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"

namespace grpc {
class Channel;
class ServerBuilder;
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
void ConfigureServer(grpc::ServerBuilder& builder);

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace lockstep
