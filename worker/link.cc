#include "worker/link.h"

#include <atomic>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "common/os/mailbox.h"
#include "common/rpc/transport.h"
#include "grpcpp/channel.h"
#include "proto/worker.grpc.pb.h"

namespace lockstep::worker {
namespace {

class GrpcLink final : public Link {
 public:
  GrpcLink(const std::shared_ptr<grpc::Channel>& channel,
           const v1::Hello& hello)
      : stub_(v1::Workers::NewStub(channel)),
        stream_(stub_->Attach(&context_)),
        reader_([this] {
          for (v1::CoordinatorMessage message; stream_->Read(&message);)
            inbox_.Post(std::exchange(message, {}));
          ended_ = true;
          inbox_.Close();
        }) {
    v1::WorkerMessage first;
    *first.mutable_hello() = hello;
    stream_->Write(first);
  }

  void Send(const v1::WorkerMessage& message) override {
    stream_->Write(message);
  }
  std::optional<v1::CoordinatorMessage> Receive(
      absl::Duration timeout) override {
    return inbox_.Take(timeout);
  }
  bool HasMessage() const override { return !inbox_.empty(); }
  bool ended() const override { return ended_; }

  absl::Status Close() override {
    if (!ended_) context_.TryCancel();
    reader_.join();
    return FromGrpc(stream_->Finish());
  }

 private:
  const std::unique_ptr<v1::Workers::Stub> stub_;
  grpc::ClientContext context_;
  const std::unique_ptr<
      grpc::ClientReaderWriter<v1::WorkerMessage, v1::CoordinatorMessage>>
      stream_;
  Mailbox<v1::CoordinatorMessage> inbox_;
  std::atomic<bool> ended_ = false;
  std::thread reader_;
};

}  // namespace

std::unique_ptr<Link> Link::Open(const std::string& address,
                                 const v1::Hello& hello,
                                 absl::Duration timeout) {
  const std::shared_ptr<grpc::Channel> channel = NewChannel(address);
  if (!channel->WaitForConnected(absl::ToChronoTime(absl::Now() + timeout)))
    return nullptr;
  return std::make_unique<GrpcLink>(channel, hello);
}

}  // namespace lockstep::worker
