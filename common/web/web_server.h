// The HTTP server behind the coordinator's --dashboard and the worker's
// --metrics. Only its source file sees cpp-httplib, which is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/credentials.h"
#include "common/web/metric_list.h"

namespace lockstep {

struct WebPage {
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  // If set, a browser saves it under this name, which must need no quoting.
  std::string file_name;
  // If `read` is set, it supplies the `size` bytes of a body too large to hold.
  int64_t size = 0;
  std::function<absl::StatusOr<std::string>(int64_t offset, int64_t count)>
      read;
};

// A daemon's read-only port: the probes /healthz and /readyz, /metrics, and any
// pages. Only the probes need no token, unless the credentials are empty.
//
// With a certificate it is HTTPS. With only tokens it is HTTP, and the client's
// token is the first part of the pages' paths, so that url() opens in a browser
// as it is. A cookie would also go to other users' ports on the same host.
class WebServer {
 public:
  // Called on the server's threads, until it is destroyed.
  struct Handlers {
    std::function<bool()> ready;
    std::function<void(MetricList&)> metrics;
    // Optional. Serves any other path, to the holder of the client's token.
    std::function<absl::StatusOr<WebPage>(const std::string& path)> page;
    // Optional. Until it returns true, only the probes answer.
    std::function<bool()> started;
  };

  // Serves on threads of its own until it is destroyed. Port 0 stands for any
  // free port. Returns Unavailable if it cannot listen there.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(
      const std::string& address, const Credentials& credentials,
      Handlers handlers);
  virtual ~WebServer() = default;

  virtual const std::string& url() const = 0;
};

}  // namespace lockstep
