#include "common/rpc/transport.h"

#include <arpa/inet.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text/messages.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/server_builder.h"

namespace lockstep {
namespace {

// A plan can be large: it lists every file and every category.
constexpr int kMaxMessageBytes = 256 << 20;
constexpr int kPingMilliseconds = 5000;

template <typename Set>
void SetSharedArguments(const Set& set) {
  set(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
  set(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingMilliseconds);
  set("grpc.http2.ping_timeout_ms", kPingMilliseconds);
  set(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  set(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

}  // namespace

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

bool IsLocalAddress(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr ip = {};
  return address.starts_with("unix:") || host == "localhost" ||
         host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 &&
          ntohl(ip.s_addr) >> 24 == 127);
}

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  SetSharedArguments(
      [&](const char* name, int value) { arguments.SetInt(name, value); });
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 300);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

absl::StatusOr<std::unique_ptr<grpc::Server>> StartServer(
    std::string& address, const std::vector<grpc::Service*>& services) {
  grpc::ServerBuilder builder;
  SetSharedArguments([&](const char* name, int value) {
    builder.AddChannelArgument(name, value);
  });
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
      kPingMilliseconds / 5);
  // Otherwise two coordinators would share a port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  for (grpc::Service* const service : services)
    builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", address,
        "; stop what uses it, or choose another address with --listen"));
  }
  if (!address.starts_with("unix:"))
    address = absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
  return server;
}

absl::Status FromGrpc(const grpc::Status& status) {
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                      status.error_message());
}

grpc::Status ToGrpc(const absl::Status& status) {
  // The message travels as metadata, of which a peer takes only a few KiB.
  return grpc::Status(static_cast<grpc::StatusCode>(status.code()),
                      std::string(status.message().substr(0, 2000)));
}

}  // namespace lockstep
