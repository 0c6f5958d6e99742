// Sums each round's gradient, metric sums and batch statistics over all lanes,
// and leaves the same totals in every worker's Trainer. StepLoop owns one for
// each generation in which the worker shares the lanes with others.
//
// The sums are cut into chunks. For each chunk, a worker has one *part* for
// each subtree of its lanes, and gets one *total*. The workers add the parts
// among themselves (butterfly.h) or, if the order lists no peers, the
// coordinator does. The bits are the same. The chunks are numbered like this:
//
//   below 0   batch statistics (statistics_exchange.h)
//   0         the metric sums, and the gradient if that is small
//   then      the lists of any sparse tables (list_chunks.h)
//   then      the gradient, from its first weight on
//
// The backward pass ends with the first layer, so the last chunks go first.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"
#include "worker/core/butterfly.h"
#include "worker/core/effects.h"
#include "worker/core/list_chunks.h"
#include "worker/core/statistics_exchange.h"

namespace lockstep::worker {

// A round goes: SendReadyChunk() during the backward pass, SendStatistics()
// whenever the trainer stops for them, SendRest() at the end, and NextRound()
// once it is complete(). Messages may come at any time.
//
// A message that does not fit gives Aborted, so that the run tries again.
class AllReduce {
 public:
  // If `order` lists peers, this worker must be among them. `trainer` must
  // outlive the object.
  AllReduce(const v1::TrainOrder& order, Trainer& trainer);

  // Sends the parts of one more chunk that lies wholly among the weights from
  // `first_weight` on. Returns false if there is no such chunk.
  absl::StatusOr<bool> SendReadyChunk(int64_t first_weight, Effects& effects);
  absl::Status SendStatistics(Effects& effects);
  // Sends all the other parts, once the trainer has computed the whole round.
  absl::Status SendRest(Effects& effects);

  // Takes a peer's `part` or `sum`.
  absl::Status Take(v1::PeerMessage message, Effects& effects);
  // Writes a total into the trainer. One that is repeated, or that belongs to
  // another round, is dropped.
  absl::Status TakeTotal(const v1::SumChunk& total);

  // Whether the trainer has the totals of the statistics that were sent.
  bool has_statistics() const { return statistics_.complete(); }
  // Whether it has all of the round's totals.
  bool complete() const { return sent_all_ && missing_count_ == 0; }
  // Requires complete(). Returns whether a worker has asked for a checkpoint
  // after the round that ends.
  bool NextRound();

  // Asks all workers for a checkpoint, after the next round that it can.
  void AskToSave() { asks_to_save_ = true; }

 private:
  // Whether the gradient goes with the metric sums.
  bool IsSmall() const;
  int ChunkCount() const;
  int ListChunkCount() const;
  bool HasLists(int chunk) const {
    return chunk > 0 && chunk <= ListChunkCount();
  }
  bool HasOnlyWeights(int chunk) const { return chunk > ListChunkCount(); }
  int64_t FirstWeight(int chunk) const;
  absl::Span<float> Gradient(size_t subtree, int chunk) const;

  absl::Status SendChunk(int chunk, Effects& effects);
  absl::Status Send(std::vector<v1::SumChunk> parts, bool split,
                    Effects& effects);
  absl::Status TakeResult(const Butterfly::Result& result);

  const int64_t chunk_weights_;
  Trainer& trainer_;
  ListChunks lists_;
  StatisticsExchange statistics_;
  std::optional<Butterfly> butterfly_;  // Only among peers.
  bool asks_to_save_ = false;

  int64_t round_ = 0;
  int chunks_sent_ = 0;    // Counted from the last.
  bool sent_all_ = false;  // Whether SendRest() has been called.
  bool saves_ = false;
  // For each chunk, whether its total is awaited. It is not until the chunk is
  // sent, since no total can exist without this worker's parts.
  std::vector<bool> missing_;
  int missing_count_ = 0;
};

}  // namespace lockstep::worker
