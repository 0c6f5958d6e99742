// The Workers service of proto/worker.proto, which workers call.
#include <thread>
#include <utility>

#include "common/base/messages.h"
#include "common/rpc/transport.h"
#include "coordinator/server/services.h"
#include "coordinator/server/upload_reads.h"
#include "glog/logging.h"
#include "proto/worker.grpc.pb.h"

namespace lockstep::coordinator {
namespace {

class WorkersService final : public v1::Workers::Service {
 public:
  explicit WorkersService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status Attach(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::CoordinatorMessage, v1::WorkerMessage>*
          stream) override {
    v1::WorkerMessage first;
    if (!stream->Read(&first) || !first.has_hello())
      return {grpc::FAILED_PRECONDITION, "a worker starts with Hello"};
    const std::string name = Printable(first.hello().name());
    WorkerStream sender = {.hang_up = [context] { context->TryCancel(); }};
    const absl::StatusOr<WorkerId> worker =
        daemon_.Attach(first.hello(), sender);
    if (!worker.ok()) return ToGrpc(worker.status());
    LOG(INFO) << "worker " << name << " attached";

    // Each stream has its own writer, so that a slow worker holds up no other.
    std::thread writer([&] {
      stream->SendInitialMetadata();
      while (const auto message = sender.outbox.Take()) {
        if (!stream->Write(**message)) break;
      }
    });
    for (v1::WorkerMessage message; stream->Read(&message);)
      daemon_.core().Receive(*worker, std::exchange(message, {}));
    daemon_.Detach(*worker);
    LOG(INFO) << "worker " << name << " left";
    context->TryCancel();
    sender.outbox.Close();
    writer.join();
    return grpc::Status::OK;
  }

  grpc::Status ReadUpload(grpc::ServerContext* /*context*/,
                          const v1::UploadRange* range,
                          v1::FilePiece* reply) override {
    absl::StatusOr<std::string> bytes =
        coordinator::ReadUpload(daemon_, *range);
    if (bytes.ok()) reply->set_data(std::move(*bytes));
    return ToGrpc(bytes.status());
  }

 private:
  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewWorkersService(Daemon& daemon) {
  return std::make_unique<WorkersService>(daemon);
}

}  // namespace lockstep::coordinator
