// Makes every gRPC channel and server, so that the two ends agree on TLS,
// tokens, keepalive and message sizes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/rpc/credentials.h"

namespace grpc {
class Channel;
class Server;
class Service;
class Status;
}  // namespace grpc

namespace lockstep {

// Calls on the channel carry the `caller`'s token, and fail within ten seconds
// of the server falling silent. The server's certificate must be for `host` or,
// if that is empty, for the address.
std::shared_ptr<grpc::Channel> NewChannel(const std::string& address,
                                          const Credentials& credentials,
                                          Role caller,
                                          const std::string& host = "");

// Starts serving `services`, which must outlive the server. Port 0 stands for
// any free port, which then replaces it in `address`. With credentials, every
// call must pass AuthorizeCall() in token_check.h. Returns Unavailable if it
// cannot listen there.
absl::StatusOr<std::unique_ptr<grpc::Server>> StartServer(
    std::string& address, const Credentials& credentials,
    const std::vector<grpc::Service*>& services);

// Advice for the user after a call was Unavailable with this `message`. gRPC
// gives every failure to connect that one code, so the cause can only be
// guessed from its text. Use the result for nothing but display.
std::string ConnectionAdvice(std::string_view message,
                             const std::string& address,
                             const Credentials& credentials);

// Both keep the code and the message, though ToGrpc() shortens a long one.
absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace lockstep
