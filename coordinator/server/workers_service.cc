#include <thread>
#include <utility>

#include "common/base/messages.h"
#include "common/rpc/transport.h"
#include "coordinator/server/services.h"
#include "coordinator/server/transfers.h"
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
    WorkerLine line = {.hang_up = [context] { context->TryCancel(); }};
    const absl::StatusOr<WorkerId> worker = daemon_.Attach(first.hello(), line);
    if (!worker.ok()) return ToGrpc(worker.status());
    LOG(INFO) << "worker " << name << " attached";

    // A thread of its own, so that a slow worker holds up nobody else.
    std::thread writer([&] {
      stream->SendInitialMetadata();
      while (const auto message = line.outbox.Take()) {
        if (!stream->Write(**message)) break;
      }
    });
    for (v1::WorkerMessage message; stream->Read(&message);) {
      daemon_.Tell([&](Core& core) {
        return core.Handle(*worker, std::exchange(message, {}));
      });
    }
    daemon_.Detach(*worker);
    LOG(INFO) << "worker " << name << " left";
    context->TryCancel();
    line.outbox.Close();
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
