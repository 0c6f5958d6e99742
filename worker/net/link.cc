#include "worker/net/link.h"

#include <atomic>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/fault_point.h"
#include "common/os/mailbox.h"
#include "common/rpc/transport.h"
#include "grpcpp/channel.h"
#include "proto/worker.grpc.pb.h"

namespace lockstep::worker {
namespace {

class GrpcLink final : public Link {
 public:
  explicit GrpcLink(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(v1::Workers::NewStub(channel)),
        stream_(stub_->Attach(&context_)),
        reader_([this] { ReadAll(); }),
        writer_([this] { WriteAll(); }) {}

  void Send(v1::WorkerMessage message) override {
    const bool can_wait = message.has_checkpoint();
    outbox_.Post(std::move(message), can_wait);
  }
  std::optional<Incoming> Receive(absl::Duration timeout) override {
    std::optional<Incoming> message = inbox_.Take(timeout);
    const auto* const order =
        message ? std::get_if<v1::CoordinatorMessage>(&*message) : nullptr;
    if (order && order->has_halt()) --halts_;
    return message;
  }

  std::optional<Incoming> Poll(MessageFilter wanted) override {
    // What follows a halt belongs to the next generation.
    bool is_behind_halt = false;
    return inbox_.TakeIf([&](const Incoming& message) {
      const auto* const order = std::get_if<v1::CoordinatorMessage>(&message);
      is_behind_halt |= order && order->has_halt();
      return !is_behind_halt && (!order || wanted(*order));
    });
  }

  void Pass(v1::PeerMessage message) override {
    inbox_.Post(std::move(message));
  }
  bool HasHalt() const override { return halts_ > 0; }
  bool ended() const override { return ended_; }

  absl::Status Close() override {
    if (!ended_) context_.TryCancel();
    reader_.join();
    writer_.join();
    return FromGrpc(stream_->Finish());
  }

 private:
  void ReadAll() {
    for (v1::CoordinatorMessage message; stream_->Read(&message);) {
      if (message.has_halt()) ++halts_;
      inbox_.Post(std::exchange(message, {}));
    }
    ended_ = true;
    inbox_.Close();
    outbox_.Close();
  }

  void WriteAll() {
    while (const auto message = outbox_.Take()) {
      if (message->has_checkpoint())
        FaultPoint("checkpoint-piece", message->checkpoint().piece().offset());
      if (!stream_->Write(*message)) break;
    }
  }

  const std::unique_ptr<v1::Workers::Stub> stub_;
  grpc::ClientContext context_;
  const std::unique_ptr<
      grpc::ClientReaderWriter<v1::WorkerMessage, v1::CoordinatorMessage>>
      stream_;
  Mailbox<Incoming> inbox_;
  Mailbox<v1::WorkerMessage> outbox_;
  std::atomic<bool> ended_ = false;
  std::atomic<int> halts_ = 0;  // How many are in the inbox.
  std::thread reader_;
  std::thread writer_;
};

}  // namespace

bool AwaitConnection(grpc::Channel& channel, absl::Duration timeout) {
  return channel.WaitForConnected(absl::ToChronoTime(absl::Now() + timeout));
}

absl::StatusOr<std::string> ReadUpload(
    const std::shared_ptr<grpc::Channel>& channel,
    const v1::UploadRange& range) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Minutes(1)));
  v1::FilePiece piece;
  ABSL_RETURN_IF_ERROR(
      FromGrpc(v1::Workers::Stub(channel).ReadUpload(&context, range, &piece)));
  if (std::ssize(piece.data()) != range.size())
    return absl::DataLossError("its copy is cut short");
  return std::move(*piece.mutable_data());
}

std::unique_ptr<Link> Link::Open(const std::shared_ptr<grpc::Channel>& channel,
                                 const v1::Hello& hello) {
  auto link = std::make_unique<GrpcLink>(channel);
  v1::WorkerMessage first;
  *first.mutable_hello() = hello;
  link->Send(std::move(first));
  return link;
}

}  // namespace lockstep::worker
