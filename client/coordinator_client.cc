#include "client/coordinator_client.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/os/mailbox.h"
#include "common/rpc/transport.h"
#include "grpcpp/channel.h"
#include "proto/client.grpc.pb.h"

namespace lockstep::client {
namespace {

using Stub = v1::Runs::Stub;

v1::RunRequest Naming(const std::string& run) {
  v1::RunRequest request;
  request.set_run(run);
  return request;
}

}  // namespace

CoordinatorClient::CoordinatorClient(const std::string& address)
    : address_(address), channel_(NewChannel(address)) {}

template <typename Reply, typename Method, typename Request>
absl::StatusOr<Reply> CoordinatorClient::Call(Method method,
                                              const Request& request) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() +
                       std::chrono::seconds(30));
  Reply reply;
  ABSL_RETURN_IF_ERROR(
      Explain((Stub(channel_).*method)(&context, request, &reply)));
  return reply;
}

absl::Status CoordinatorClient::Explain(const grpc::Status& status) const {
  if (status.error_code() != grpc::UNAVAILABLE &&
      status.error_code() != grpc::DEADLINE_EXCEEDED)
    return FromGrpc(status);
  return absl::UnavailableError(
      absl::StrFormat("no coordinator answers at %s; check the address, and "
                      "that lockstep-coordinator is running (%s)",
                      address_, status.error_message()));
}

absl::StatusOr<v1::Run> CoordinatorClient::Submit(
    const v1::JobSpec& job) const {
  v1::SubmitRequest request;
  *request.mutable_job() = job;
  return Call<v1::Run>(&Stub::Submit, request);
}

absl::StatusOr<v1::Run> CoordinatorClient::Inspect(
    const std::string& run) const {
  return Call<v1::Run>(&Stub::Inspect, Naming(run));
}

absl::StatusOr<v1::Run> CoordinatorClient::Cancel(
    const std::string& run) const {
  return Call<v1::Run>(&Stub::Cancel, Naming(run));
}

absl::StatusOr<v1::RunList> CoordinatorClient::List() const {
  return Call<v1::RunList>(&Stub::List, v1::ListRequest());
}

absl::StatusOr<v1::WorkerList> CoordinatorClient::ListWorkers() const {
  return Call<v1::WorkerList>(&Stub::ListWorkers, v1::ListRequest());
}

absl::StatusOr<std::string> CoordinatorClient::Fetch(
    const std::string& run) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto stream = stub.Fetch(&context, Naming(run));
  std::string bytes;
  for (v1::FileChunk chunk; stream->Read(&chunk);) bytes += chunk.data();
  ABSL_RETURN_IF_ERROR(Explain(stream->Finish()));
  return bytes;
}

absl::Status CoordinatorClient::Watch(
    const std::string& run,
    absl::FunctionRef<absl::Status(const v1::Run*)> update) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto stream = stub.Watch(&context, Naming(run));
  Mailbox<std::optional<v1::Run>> changes;  // An empty one marks the end.
  std::thread reader([&] {
    for (v1::Run change; stream->Read(&change);) changes.Post(change);
    changes.Post(std::nullopt);
  });
  absl::Status status;
  while (status.ok()) {
    const auto change = changes.Take(absl::Milliseconds(100));
    if (change && !*change) break;
    status = update(change ? &**change : nullptr);
  }
  if (!status.ok()) context.TryCancel();
  reader.join();
  status.Update(Explain(stream->Finish()));
  return status;
}

}  // namespace lockstep::client
