#include "worker/net/connections.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/rpc/transport.h"
#include "glog/logging.h"

namespace lockstep::worker {

Connections::Connections(NetworkOptions options, Credentials given, Route route,
                         std::function<std::string()> log_prefix)
    : options_(std::move(options)),
      given_(std::move(given)),
      log_prefix_(std::move(log_prefix)),
      route_(std::move(route)) {}

bool Connections::AwaitCoordinator(absl::FunctionRef<bool()> give_up) {
  constexpr absl::Duration kTry = absl::Milliseconds(50);
  // It warns after a second, and then once a minute.
  constexpr int kFirstWarning = 20;
  constexpr int kTriesPerWarning = 1200;
  for (int tries = 1; !give_up(); ++tries) {
    // With new credentials, it must listen for peers anew.
    if (route_.Update()) peers_.reset();
    if (AwaitConnection(*route_.channel(), kTry)) return true;
    if (tries % kTriesPerWarning != kFirstWarning) continue;
    // gRPC says why a channel does not connect only in the status of a call.
    const absl::Status why = ReadUpload(route_.channel(), {}).status();
    LOG_IF(WARNING, absl::IsUnavailable(why))
        << log_prefix_() << "waiting, since no coordinator answers at "
        << options_.coordinator << "; "
        << ConnectionAdvice(why.message(), options_.coordinator,
                            route_.credentials())
        << " (" << why.message() << ")";
  }
  return false;
}

absl::Status Connections::Attach(v1::Hello hello) {
  if (!peers_) ABSL_RETURN_IF_ERROR(ListenForPeers());
  if (peers_) {
    hello.set_address(options_.advertise.empty() ? peers_->address()
                                                 : options_.advertise);
  }
  std::unique_ptr<Link> link = Link::Open(route_.channel(), hello);
  const absl::MutexLock lock(link_mutex_);
  link_ = std::move(link);
  return absl::OkStatus();
}

// A worker that cannot listen can still work, by summing through the
// coordinator. So that is an error only if the user chose the address.
absl::Status Connections::ListenForPeers() {
  absl::StatusOr<std::unique_ptr<Peers>> peers = OpenPeers();
  if (peers.ok()) {
    peers_ = *std::move(peers);
    return absl::OkStatus();
  }
  if (!options_.listen.empty()) return peers.status();
  LOG(WARNING) << log_prefix_() << "takes no sums from other workers: "
               << peers.status().message();
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Peers>> Connections::OpenPeers() {
  std::string address = options_.listen;
  if (address.empty()) {
    ABSL_ASSIGN_OR_RETURN(address, route_.PeerAddress());
  }
  ABSL_RETURN_IF_ERROR(CheckExposure(address, given_, options_.insecure));
  const auto received = [this](v1::PeerMessage message) {
    const absl::ReaderMutexLock lock(link_mutex_);
    if (link_) link_->Pass(std::move(message));
  };
  const auto unreachable = [this](uint64_t generation, int rank) {
    v1::WorkerMessage message;
    message.set_generation(generation);
    message.set_unreachable(rank);
    Send(std::move(message));
  };
  return Peers::Listen(address, route_.credentials(), options_.share_memory,
                       {received, unreachable});
}

std::optional<Incoming> Connections::TakeFromMemory() {
  if (!peers_) return std::nullopt;
  return peers_->TakeFromMemory();
}

std::optional<Incoming> Connections::Poll(MessageFilter wanted) {
  if (auto message = link_->Poll(wanted)) return message;
  return TakeFromMemory();
}

std::optional<Incoming> Connections::Receive(absl::Duration timeout) {
  // A peer is seldom further behind than this. Sleeping would cost both sides a
  // message, and this one its turn on the core.
  constexpr std::chrono::milliseconds kSpin(5);
  if (!peers_ || !peers_->shares_memory()) return link_->Receive(timeout);
  const auto start = std::chrono::steady_clock::now();
  do {
    if (auto message = link_->Receive(absl::ZeroDuration())) return message;
    if (auto message = TakeFromMemory()) return message;
    if (timeout == absl::ZeroDuration()) return std::nullopt;
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kSpin);
  peers_->SetSleeping(true);
  std::optional<Incoming> message = TakeFromMemory();
  if (!message) message = link_->Receive(timeout);
  peers_->SetSleeping(false);
  return message;
}

void Connections::Send(v1::WorkerMessage message) {
  const absl::ReaderMutexLock lock(link_mutex_);
  if (link_) link_->Send(std::move(message));
}

void Connections::SendToPeer(int rank, const std::string& address,
                             v1::PeerMessage message) {
  if (peers_) peers_->Send(rank, address, std::move(message));
}

void Connections::HangUpOnPeers() {
  if (peers_) peers_->HangUp();
}

Connections::UploadReader Connections::NewUploadReader(std::string file) const {
  return [channel = route_.channel(), file = std::move(file)](int64_t offset,
                                                              int64_t size) {
    v1::UploadRange range;
    range.set_file(file);
    range.set_offset(offset);
    range.set_size(size);
    return ReadUpload(channel, range);
  };
}

}  // namespace lockstep::worker
