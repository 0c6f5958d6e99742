#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/protocol/reducer.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Starts sending at once, so that a part can travel while the next is computed.
// No call waits, or comes back into the caller.
class Outlet {
 public:
  virtual ~Outlet() = default;
  virtual void ToCoordinator(v1::WorkerMessage message) = 0;
  virtual void ToPeer(int place, const std::string& address,
                      v1::PeerMessage message) = 0;
};

// Sums one generation's rounds across lanes. Chunk 0 has the metric sums, and
// goes through the coordinator. So does the gradient, from chunk 0 on, unless
// there are peers. Then it starts in chunk 1, and the peers take turns to add a
// chunk up and send it to all the others.
//
// An error is Aborted. The trainer and the outlet must outlive the exchange.
class AllReduce {
 public:
  AllReduce(const v1::TrainOrder& order, uint64_t generation, Trainer& trainer,
            Outlet& outlet);

  // Sends the chunks that lie wholly among the weights from `first_weight` on.
  void Offer(int64_t first_weight);
  // Sends the rest, once the trainer has computed its part of the round.
  absl::Status Contribute();

  // A peer's part may come a round early. A sum goes into the trainer, or is
  // dropped if it is of another round.
  absl::Status TakePart(v1::SumChunk part);
  absl::Status TakeSum(const v1::SumChunk& sum);

  // Whether the trainer has the whole sum. If so, the next round begins.
  bool EndRound();

 private:
  int ChunkCount() const;
  int64_t FirstWeight(int chunk) const;
  absl::Span<float> Gradient(size_t subtree, int chunk) const;
  int OwnerOf(int chunk) const { return (chunk - 1) % std::ssize(peers_); }
  bool Owns(int chunk) const;
  v1::SumChunk Part(size_t subtree, int chunk) const;
  void Send(v1::SumChunk part);

  const uint64_t generation_;
  const int64_t chunk_weights_;
  const std::vector<v1::Peer> peers_;
  int place_ = 0;
  Trainer& trainer_;
  Outlet& outlet_;
  std::optional<Reducer> reducer_;

  int64_t round_ = 0;
  int offered_ = 0;  // Counted from the last chunk, which is ready first.
  std::vector<bool> missing_;  // Empty until the round's part is whole.
  int missing_count_ = 0;
};

}  // namespace lockstep::worker
