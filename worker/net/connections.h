// All of a worker's traffic: the stream to the coordinator (link.h), which is
// opened again whenever it ends, and the streams to other workers (peers.h).
// Messages from both arrive in one queue.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "proto/worker.pb.h"
#include "worker/net/link.h"
#include "worker/net/peers.h"
#include "worker/net/route.h"

namespace lockstep::worker {

// Any thread may call Send(). All else is for the working thread, which goes
// round: AwaitCoordinator(), Attach(), Receive() until ended(), Detach().
class Connections {
 public:
  using UploadReader =
      std::function<absl::StatusOr<std::string>(int64_t offset, int64_t size)>;

  // `given` are the credentials of --credentials. `log_prefix` returns the
  // start of a line of the log.
  Connections(NetworkOptions options, Credentials given, Route route,
              std::function<std::string()> log_prefix);

  // Returns true once the coordinator answers, or false once `give_up` does.
  bool AwaitCoordinator(absl::FunctionRef<bool()> give_up);
  // Opens the stream, and adds this worker's address to `hello`. It fails only
  // if the worker cannot listen where --listen says.
  absl::Status Attach(v1::Hello hello);
  // Closes the stream, and says why it ended.
  absl::Status Detach() { return link_->Close(); }

  // Returns nothing if the time runs out, or if the stream has ended.
  std::optional<Incoming> Receive(absl::Duration timeout);
  // Returns a waiting message that is a peer's or that is `wanted`.
  std::optional<Incoming> Poll(MessageFilter wanted);
  bool ended() const { return link_->ended(); }
  // Whether the current generation is over, so that long work should stop.
  bool superseded() const { return link_->HasHalt() || link_->ended(); }

  // Drops the message if the worker is not attached.
  void Send(v1::WorkerMessage message);
  void SendToPeer(int rank, const std::string& address,
                  v1::PeerMessage message);
  // See Peers::SendThroughMemory.
  bool SendThroughMemory(int rank, v1::PeerMessage& message) {
    return peers_ && peers_->SendThroughMemory(rank, message);
  }
  void HangUpOnPeers();

  // Reads an uploaded file from the coordinator, on any thread.
  UploadReader NewUploadReader(std::string file) const;

  const Credentials& metrics_credentials() const {
    return route_.metrics_credentials();
  }

 private:
  std::optional<Incoming> TakeFromMemory();
  absl::Status ListenForPeers();
  absl::StatusOr<std::unique_ptr<Peers>> OpenPeers();

  const NetworkOptions options_;
  const Credentials given_;
  const std::function<std::string()> log_prefix_;
  Route route_;

  // It guards only the pointer, since a Link is thread-safe. Only the working
  // thread replaces the link, so that thread may read it without the lock.
  absl::Mutex link_mutex_;
  std::unique_ptr<Link> link_;
  // Null if it cannot listen. It comes last because its callbacks use the link.
  std::unique_ptr<Peers> peers_;
};

}  // namespace lockstep::worker
