#include "common/rpc/transport.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/rpc/address.h"
#include "common/rpc/port_record.h"
#include "common/rpc/token_check.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/auth_metadata_processor.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"

namespace lockstep {
namespace {

// A plan can be large: it lists every file and every category.
constexpr int kMaxMessageBytes = 256 << 20;
constexpr int kPingMilliseconds = 5000;

// Both ends ping, so that each notices a silent peer. They must agree on how
// often, or the server hangs up on the client for pinging too much.
template <typename Set>
void SetSharedArguments(const Set& set) {
  set(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
  set(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingMilliseconds);
  set("grpc.http2.ping_timeout_ms", kPingMilliseconds);
  set(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  set(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

// gRPC shows it each call before any service sees that, and before the call's
// message is read.
class TokenChecker final : public grpc::AuthMetadataProcessor {
 public:
  explicit TokenChecker(Credentials credentials)
      : credentials_(std::move(credentials)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata,
                       grpc::AuthContext* /*context*/,
                       OutputMetadata* /*consumed*/,
                       OutputMetadata* /*response*/) override {
    const auto value = [&](const char* key) {
      const auto found = metadata.find(key);
      return found == metadata.end()
                 ? std::string_view()
                 : std::string_view(found->second.data(), found->second.size());
    };
    return ToGrpc(
        AuthorizeCall(value(":path"), value("authorization"), credentials_));
  }

 private:
  const Credentials credentials_;
};

// Local credentials only keep the machine's other users out, which a Unix
// socket's own permissions do already.
bool UsesTls(const std::string& address, const Credentials& credentials) {
  return credentials.secured() &&
         !(credentials.local() && address.starts_with("unix:"));
}

std::shared_ptr<grpc::ServerCredentials> ServerSide(
    const std::string& address, const Credentials& credentials) {
  if (!UsesTls(address, credentials)) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs = {{credentials.key, credentials.certificate}};
  auto tls = grpc::SslServerCredentials(options);
  tls->SetAuthMetadataProcessor(std::make_shared<TokenChecker>(credentials));
  return tls;
}

std::shared_ptr<grpc::ChannelCredentials> CallerSide(
    const std::string& address, const Credentials& credentials, Role caller) {
  if (!UsesTls(address, credentials)) return grpc::InsecureChannelCredentials();
  return grpc::CompositeChannelCredentials(
      grpc::SslCredentials({.pem_root_certs = credentials.authority}),
      grpc::AccessTokenCredentials(caller == Role::kWorker
                                       ? credentials.worker_token
                                       : credentials.client_token));
}

}  // namespace

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address,
                                          const Credentials& credentials,
                                          Role caller,
                                          const std::string& host) {
  grpc::ChannelArguments arguments;
  if (UsesTls(address, credentials) && (!host.empty() || credentials.local()))
    arguments.SetSslTargetNameOverride(host.empty() ? kLocalHost : host);
  SetSharedArguments(
      [&](const char* name, int value) { arguments.SetInt(name, value); });
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 300);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  return grpc::CreateCustomChannel(
      address, CallerSide(address, credentials, caller), arguments);
}

absl::StatusOr<std::unique_ptr<grpc::Server>> StartServer(
    std::string& address, const Credentials& credentials,
    const std::vector<grpc::Service*>& services) {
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
  builder.AddListeningPort(address, ServerSide(address, credentials), &port);
  for (grpc::Service* const service : services)
    builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", address,
        "; stop what uses it, or choose another address with --listen"));
  }
  if (!address.starts_with("unix:"))
    address = absl::StrCat(AddressHost(address), ":", port);
  return server;
}

std::string ConnectionAdvice(std::string_view message,
                             const std::string& address,
                             const Credentials& credentials) {
  const bool secured = credentials.secured();
  const auto says = [&](std::string_view words) {
    return absl::StrContainsIgnoreCase(message, words);
  };
  if (credentials.local() && (says("handshake") || says("certificate"))) {
    const std::optional<PortRecord> record = PortRecord::Find(address);
    return absl::StrCat(
        "what listens there is not your own coordinator; if you trust it, give "
        "its --credentials, or if it has none, ",
        record ? "delete " + record->file.string() + " and " : "",
        "give workers --insecure");
  }
  if (says("peer name") || says("hostname")) {
    return "its certificate is for other names; use one of those, or add this "
           "one with `lockstep init-cluster --renew --host`";
  }
  if (says("certificate")) {
    return "its certificate is not trusted; check that --credentials are this "
           "cluster's, and that they have not expired";
  }
  if (says("handshake") && secured)
    return "it may have no TLS; give --credentials to both ends, or to neither";
  if (!secured && (says("socket closed") || says("end of TCP") ||
                   says("reset") || says("HTTP/2"))) {
    return IsLocalAddress(address)
               ? "if it is secured, or is another user's, give --credentials"
               : "if it is secured, give --credentials";
  }
  return "check the address, and that lockstep-coordinator is running";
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
