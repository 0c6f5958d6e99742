// The client's side of the coordinator's Runs service (proto/client.proto). It
// is the only code under client/ that sees gRPC.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "common/base/shared_span.h"
#include "common/rpc/credentials.h"
#include "proto/client.pb.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace lockstep::client {

// Each method makes one call and blocks until it ends. A coordinator that does
// not answer gives Unavailable, marked as ErrorKind::kNoCoordinator, and any
// other error is the coordinator's own. A `run` is a run's id, or a job's name
// for its newest run. Thread-safe, and copies share one connection.
class CoordinatorClient {
 public:
  explicit CoordinatorClient(const std::string& address,
                             const Credentials& credentials = {});

  const std::string& address() const { return address_; }

  // `file` is the checkpoint or model to start from, and `encoder` the text
  // encoder's file. Either may be empty. Reads and sends the data files that
  // the request lists for upload.
  absl::StatusOr<v1::Run> Submit(const v1::SubmitRequest& request,
                                 const absl::Cord& file,
                                 std::string_view encoder) const;
  absl::StatusOr<v1::Run> Inspect(const std::string& run) const;
  absl::StatusOr<v1::Run> Resume(const std::string& run,
                                 const v1::JobSpec& job) const;
  absl::StatusOr<v1::Run> Delete(const std::string& run) const;
  absl::StatusOr<v1::RunList> List() const;
  absl::StatusOr<v1::WorkerList> ListWorkers() const;

  // Both return DeadlineExceeded if the run is still saving its state after
  // `timeout`. It stops all the same.
  absl::StatusOr<v1::Run> Pause(const std::string& run,
                                absl::Duration timeout) const;
  absl::StatusOr<v1::Run> Cancel(const std::string& run,
                                 absl::Duration timeout) const;

  // Returns the checkpoint that ends `epoch` or, if that is 0, the newest.
  // With `model_only`, it may lack the training state.
  absl::StatusOr<SharedBytes> Fetch(const v1::Run& run, int64_t epoch,
                                    bool model_only = false) const;
  absl::StatusOr<SharedBytes> FetchEncoder(const v1::Run& run) const;

  // Passes a copy of the coordinator's state to `take`, file by file.
  absl::Status Backup(
      absl::FunctionRef<absl::Status(const v1::FileChunk&)> take) const;

  // Returns when the run ends, or when `update` returns false. Calls `update`
  // on the caller's thread with each change. Between changes it passes null ten
  // times a second, so that the caller can attend to signals and daemons.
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
  absl::StatusOr<SharedBytes> FetchFile(Method method, const v1::Run& run,
                                        v1::RunRequest request) const;
  template <typename List, typename Method>
  absl::StatusOr<List> AllPages(Method method) const;
  // Converts `status`, and adds advice if the coordinator was not reached.
  absl::Status Explain(const grpc::Status& status) const;

  std::string address_;
  Credentials credentials_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace lockstep::client
