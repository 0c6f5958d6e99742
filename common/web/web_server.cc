#include "common/web/web_server.h"

#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/rpc/address.h"
#include "common/rpc/token_check.h"
#include "httplib.h"

namespace lockstep {
namespace {

std::unique_ptr<httplib::Server> NewServer(const Credentials& own) {
  if (!own.secured()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(httplib::SSLServer::PemMemory{
      own.certificate.data(), own.certificate.size(), own.key.data(),
      own.key.size()});
}

int HttpStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 200;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kFailedPrecondition:
      return 409;
    case absl::StatusCode::kUnavailable:
      return 503;
    default:  // Any other failure is the server's own.
      return 500;
  }
}

class Server final : public WebServer {
 public:
  Server(Credentials credentials, Handlers handlers)
      : credentials_(std::move(credentials)),
        handlers_(std::move(handlers)),
        prefix_(credentials_.secured() || credentials_.client_token.empty()
                    ? ""
                    : "/" + credentials_.client_token),
        server_(NewServer(credentials_)) {}

  ~Server() override {
    if (!thread_.joinable()) return;
    server_->stop();
    thread_.join();
  }

  absl::Status Listen(const std::string& address) {
    const std::string host = AddressHost(address);
    const std::string bare(
        absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
    int port = AddressPort(address);
    loopback_ = IsLocalAddress(address);
    Configure();
    port = port == 0                           ? server_->bind_to_any_port(bare)
           : server_->bind_to_port(bare, port) ? port
                                               : -1;
    if (port < 0) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", address,
                       "; stop what uses it, or choose another port"));
    }
    url_ = absl::StrCat(credentials_.secured() ? "https://" : "http://", host,
                        ":", port, prefix_, "/");
    thread_ = std::thread([this] { server_->listen_after_bind(); });
    server_->wait_until_ready();
    return absl::OkStatus();
  }

  const std::string& url() const override { return url_; }

 private:
  void Configure() {
    // The default would let two daemons share a port without a word.
    server_->set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    // An idle connection holds a thread, and holds up the daemon's end.
    server_->set_keep_alive_timeout(2);
    server_->set_read_timeout(3);
    // Enough that slow callers leave some for the probes.
    server_->new_task_queue = [] { return new httplib::ThreadPool(64); };
    server_->set_tcp_nodelay(true);
    server_->set_payload_max_length(1);
    server_->set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'self'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Referrer-Policy", "no-referrer"},
         {"Cache-Control", "no-store"}});
    server_->Get(".*", [this](const httplib::Request& request,
                              httplib::Response& response) {
      // The pages' links are relative, so they need the last slash.
      if (!prefix_.empty() && IsSameSecret(request.path, prefix_))
        return response.set_redirect(prefix_ + "/");
      absl::StatusOr<WebPage> page = Answer(request);
      if (!page.ok()) {
        response.status = HttpStatus(page.status());
        page = WebPage{absl::StrCat(page.status().message(), "\n")};
      }
      if (response.status == 401 && credentials_.secured())
        response.set_header("WWW-Authenticate", R"(Basic realm="lockstep")");
      if (!page->file_name.empty()) {
        response.set_header("Content-Disposition",
                            "attachment; filename=" + page->file_name);
      }
      if (!page->read)
        return response.set_content(std::move(page->body), page->type);
      response.set_content_provider(
          page->size, page->type,
          [read = page->read](size_t offset, size_t left,
                              httplib::DataSink& sink) {
            const absl::StatusOr<std::string> piece =
                read(offset, std::min<size_t>(left, 1 << 20));
            return piece.ok() && sink.write(piece->data(), piece->size());
          });
    });
  }

  absl::Status CheckHost(const httplib::Request& request) const {
    // A web site could otherwise point a name of its own at 127.0.0.1, and read
    // these pages.
    const std::string host = request.get_header_value("Host");
    if (credentials_.secured() || !loopback_ || IsLocalAddress(host) ||
        IsLocalAddress(host + ":80"))
      return absl::OkStatus();
    return absl::PermissionDeniedError(
        "open this page as localhost or 127.0.0.1");
  }

  absl::Status CheckToken(const httplib::Request& request, bool metrics) const {
    const std::string& token =
        metrics ? credentials_.metrics_token : credentials_.client_token;
    const bool open =
        credentials_.client_token.empty() && credentials_.metrics_token.empty();
    if (open ||
        HeaderHasToken(request.get_header_value("Authorization"), token))
      return absl::OkStatus();
    if (!metrics && !prefix_.empty()) {
      return absl::UnauthenticatedError(
          "open the whole address that lockstep printed, which changes at each "
          "start and is in the file `dashboard` of the state folder");
    }
    return absl::UnauthenticatedError(absl::StrCat(
        "give what is in ", metrics ? "metrics.token" : "client.token",
        " as the password, with any user name"));
  }

  // Takes the client's token off the path, if it starts with that.
  bool ConsumePrefix(std::string& path) const {
    const size_t end = path.find('/', 1);
    if (prefix_.empty() || end == std::string::npos ||
        !IsSameSecret(path.substr(0, end), prefix_))
      return false;
    path.erase(0, end);
    return true;
  }

  absl::StatusOr<WebPage> Answer(const httplib::Request& request) const {
    std::string path = request.path;
    const bool admitted = ConsumePrefix(path);
    if (path == "/readyz" && !handlers_.ready())
      return absl::UnavailableError("not ready");
    if (path == "/healthz" || path == "/readyz") return WebPage{"ok\n"};
    const bool metrics = path == "/metrics";
    if (!metrics && !handlers_.page) {
      return absl::NotFoundError(
          "this port has /metrics, /healthz and /readyz");
    }
    ABSL_RETURN_IF_ERROR(CheckHost(request));
    if (!admitted) ABSL_RETURN_IF_ERROR(CheckToken(request, metrics));
    if (handlers_.started && !handlers_.started())
      return absl::UnavailableError("it is still starting");
    if (!metrics) return handlers_.page(path);
    MetricList list(credentials_);
    handlers_.metrics(list);
    return WebPage{list.Text(), "text/plain; version=0.0.4; charset=utf-8"};
  }

  const Credentials credentials_;
  const Handlers handlers_;
  const std::string prefix_;
  const std::unique_ptr<httplib::Server> server_;
  bool loopback_ = false;
  std::string url_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(
    const std::string& address, const Credentials& credentials,
    Handlers handlers) {
  ABSL_RETURN_IF_ERROR(CheckWebAddress(address));
  auto server = std::make_unique<Server>(credentials, std::move(handlers));
  ABSL_RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace lockstep
