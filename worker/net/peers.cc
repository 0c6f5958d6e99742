#include "worker/net/peers.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "common/os/polling.h"
#include "common/rpc/transport.h"
#include "glog/logging.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.grpc.pb.h"
#include "worker/net/shared_queue.h"

namespace lockstep::worker {
namespace {

// How long HangUp() waits for streams to end, so that it can free their queues.
constexpr absl::Duration kStreamEndWait = absl::Milliseconds(20);

// The queues that peers have opened to this worker, by their streams.
struct Inboxes {
  absl::Mutex mutex;
  std::map<const void*, std::unique_ptr<SharedInbox>> open;
};

// A stream from another worker. Both directions use gRPC's callback interface,
// because blocking streams would take two threads for each pair of workers.
class Inbound final
    : public grpc::ServerBidiReactor<v1::PeerMessage, v1::Plain> {
 public:
  // Without `inboxes`, it turns down any shared memory.
  Inbound(const Peers::Listeners& listeners, Inboxes* inboxes)
      : listeners_(listeners), inboxes_(inboxes) {
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      SetInbox(nullptr);
      return Finish(grpc::Status::OK);
    }
    if (!message_.has_shared_memory()) {
      listeners_.received(std::exchange(message_, {}));
    } else if (inboxes_ != nullptr) {
      SetInbox(&message_.shared_memory());
    }
    StartRead(&message_);
  }

  void OnDone() override { delete this; }

 private:
  void SetInbox(const v1::SharedMemory* offer) {
    if (inboxes_ == nullptr) return;
    // Under the lock, since the sender starts as soon as it is open.
    const absl::MutexLock lock(inboxes_->mutex);
    inboxes_->open.erase(this);
    if (auto inbox = offer ? SharedInbox::Open(*offer) : nullptr) {
      inboxes_->open[this] = std::move(inbox);
      LOG(INFO) << "sharing memory with process " << offer->process();
    }
  }

  const Peers::Listeners& listeners_;
  Inboxes* const inboxes_;
  v1::PeerMessage message_;
};

// A stream to another worker. It calls `broken` if the stream ends by itself.
class Outbound final
    : public grpc::ClientBidiReactor<v1::PeerMessage, v1::Plain> {
 public:
  Outbound(const std::string& address, const Credentials& credentials,
           std::function<void()> broken)
      : stub_(NewChannel(address, credentials, Role::kWorker, kWorkerHost)),
        broken_(std::move(broken)) {
    stub_.async()->Deliver(&context_, this);
    AddHold();
    // This read ends only when the stream does.
    StartRead(&nothing_);
    StartCall();
  }

  // Call it once, and destroy the object only when it is done(). `broken` is
  // not called afterwards.
  void Cancel() {
    {
      const absl::MutexLock lock(mutex_);
      closed_ = true;
    }
    context_.TryCancel();
    RemoveHold();
  }

  bool done() const { return done_.HasBeenNotified(); }

  void Send(v1::PeerMessage message) {
    const v1::PeerMessage* first = nullptr;
    {
      const absl::MutexLock lock(mutex_);
      if (closed_) return;
      queue_.push_back(std::move(message));
      if (queue_.size() == 1) first = &queue_.front();
    }
    if (first) StartWrite(first);
  }

 private:
  void OnWriteDone(bool ok) override {
    const v1::PeerMessage* next = nullptr;
    if (ok) {
      const absl::MutexLock lock(mutex_);
      queue_.pop_front();
      if (!closed_ && !queue_.empty()) next = &queue_.front();
    }
    if (next) StartWrite(next);
  }

  void OnReadDone(bool /*ok*/) override {
    const absl::MutexLock lock(mutex_);
    if (!std::exchange(closed_, true)) broken_();
  }

  void OnDone(const grpc::Status& /*status*/) override { done_.Notify(); }

  v1::Peers::Stub stub_;
  const std::function<void()> broken_;
  grpc::ClientContext context_;
  v1::Plain nothing_;
  absl::Notification done_;

  absl::Mutex mutex_;
  std::deque<v1::PeerMessage> queue_;  // The first is being written.
  bool closed_ = false;
};

class GrpcPeers final : public Peers, private v1::Peers::CallbackService {
 public:
  GrpcPeers(Credentials credentials, bool share_memory, Listeners listeners)
      : credentials_(std::move(credentials)),
        share_memory_(share_memory),
        listeners_(std::move(listeners)) {}

  ~GrpcPeers() override {
    HangUp();
    // gRPC goes on using these streams for as long as their peers stay frozen,
    // so they are leaked on purpose.
    static absl::NoDestructor<std::vector<std::unique_ptr<Outbound>>> abandoned;
    std::ranges::move(cancelled_, std::back_inserter(*abandoned));
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  absl::Status Start(const std::string& address) {
    address_ = address;
    ABSL_ASSIGN_OR_RETURN(server_, StartServer(address_, credentials_, {this}));
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  void Send(int rank, const std::string& address,
            v1::PeerMessage message) override {
    const auto broken = [this, rank, generation = message.generation()] {
      listeners_.unreachable(generation, rank);
    };
    std::unique_ptr<Outbound>& stream = streams_[rank];
    if (!stream) {
      stream = std::make_unique<Outbound>(address, credentials_, broken);
      if (auto outbox = share_memory_ ? SharedOutbox::Create() : nullptr) {
        v1::PeerMessage offer;
        *offer.mutable_shared_memory() = outbox->offer();
        stream->Send(std::move(offer));
        outboxes_[rank] = std::move(outbox);
      }
    }
    stream->Send(std::move(message));
  }

  bool SendThroughMemory(int rank, v1::PeerMessage& message) override {
    const auto outbox = outboxes_.find(rank);
    if (outbox == outboxes_.end() ||
        !(message.has_part() || message.has_sum()) ||
        !outbox->second->Send(message))
      return false;
    if (outbox->second->TakeSleeper()) streams_[rank]->Send({});
    return true;
  }

  bool shares_memory() override {
    const absl::MutexLock lock(inboxes_.mutex);
    return !inboxes_.open.empty();
  }

  std::optional<v1::PeerMessage> TakeFromMemory() override {
    const absl::MutexLock lock(inboxes_.mutex);
    for (const auto& [stream, inbox] : inboxes_.open) {
      if (auto message = inbox->Take()) return message;
    }
    return std::nullopt;
  }

  void SetSleeping(bool sleeping) override {
    const absl::MutexLock lock(inboxes_.mutex);
    for (const auto& [stream, inbox] : inboxes_.open)
      inbox->SetSleeping(sleeping);
  }

  // A write to a frozen peer's full Unix socket ends on neither a cancellation
  // nor a time-out, so this must not wait until every stream has ended.
  void HangUp() override {
    outboxes_.clear();
    for (auto& [rank, stream] : std::exchange(streams_, {})) {
      stream->Cancel();
      cancelled_.push_back(std::move(stream));
    }
    WaitUntil(kStreamEndWait, [this] {
      std::erase_if(cancelled_, [](const auto& each) { return each->done(); });
      return cancelled_.empty();
    });
  }

 private:
  grpc::ServerBidiReactor<v1::PeerMessage, v1::Plain>* Deliver(
      grpc::CallbackServerContext* /*context*/) override {
    return new Inbound(listeners_, share_memory_ ? &inboxes_ : nullptr);
  }

  const Credentials credentials_;
  const bool share_memory_;
  const Listeners listeners_;
  Inboxes inboxes_;
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
  std::map<int, std::unique_ptr<Outbound>> streams_;       // By rank.
  std::map<int, std::unique_ptr<SharedOutbox>> outboxes_;  // Likewise.
  std::vector<std::unique_ptr<Outbound>> cancelled_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Peers>> Peers::Listen(
    const std::string& address, const Credentials& credentials,
    bool share_memory, Listeners listeners) {
  auto peers = std::make_unique<GrpcPeers>(credentials, share_memory,
                                           std::move(listeners));
  ABSL_RETURN_IF_ERROR(peers->Start(address));
  return peers;
}

}  // namespace lockstep::worker
