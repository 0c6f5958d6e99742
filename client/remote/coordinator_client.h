#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/rpc/credentials.h"
#include "proto/client.pb.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace lockstep::client {

// Calls the Runs service. A coordinator that does not answer gives Unavailable.
class CoordinatorClient {
 public:
  explicit CoordinatorClient(const std::string& address,
                             const Credentials& credentials = {});

  const std::string& address() const { return address_; }

  // `file` is the checkpoint or model to start from, or empty, as is `encoder`.
  // The files of the request's upload are read here.
  absl::StatusOr<v1::Run> Submit(const v1::SubmitRequest& request,
                                 std::string_view file,
                                 std::string_view encoder) const;
  absl::StatusOr<v1::Run> Inspect(const std::string& run) const;
  absl::StatusOr<v1::Run> Resume(const std::string& run,
                                 const v1::JobSpec& job) const;
  absl::StatusOr<v1::Run> Delete(const std::string& run) const;
  absl::StatusOr<v1::RunList> List() const;
  absl::StatusOr<v1::WorkerList> ListWorkers() const;

  // DeadlineExceeded if the run is still saving its state after `timeout`.
  absl::StatusOr<v1::Run> Pause(const std::string& run,
                                absl::Duration timeout) const;
  absl::StatusOr<v1::Run> Cancel(const std::string& run,
                                 absl::Duration timeout) const;

  // The checkpoint that ends `epoch` or, if that is 0, the newest.
  absl::StatusOr<std::string> Fetch(const v1::Run& run, int64_t epoch) const;
  absl::StatusOr<std::string> FetchEncoder(const v1::Run& run) const;
  absl::Status Backup(
      absl::FunctionRef<absl::Status(const v1::FileChunk&)> take) const;

  // Returns when the run ends. Calls `update` on the caller's thread with each
  // change, and with null at least ten times a second; false ends the watch.
  absl::Status Watch(const std::string& run,
                     absl::FunctionRef<bool(const v1::Run*)> update) const;

 private:
  template <typename Reply, typename Method, typename Request>
  absl::StatusOr<Reply> Call(Method method, const Request& request,
                             absl::Duration timeout = absl::Seconds(30)) const;
  template <typename Method, typename Request>
  absl::Status Download(
      Method method, const Request& request,
      absl::FunctionRef<absl::Status(const v1::FileChunk&)> take) const;
  template <typename Method>
  absl::StatusOr<std::string> FetchFile(Method method, const v1::Run& run,
                                        int64_t epoch = 0) const;
  template <typename List, typename Method>
  absl::StatusOr<List> AllPages(Method method) const;
  absl::Status Explain(const grpc::Status& status) const;

  std::string address_;
  Credentials credentials_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace lockstep::client
