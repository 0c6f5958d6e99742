// Sums each round's gradient and metric sums over all lanes, and leaves the
// same totals in every worker's Trainer. StepLoop owns one for each generation
// in which the worker shares the lanes with others.
//
// The gradient is cut into chunks. For each chunk, a worker sends one *part*
// for each subtree of its lanes, and gets one *total* back. There are two ways:
//
//             through the coordinator       among peers
//   chunk 0   metric sums, first weights    metric sums, via the coordinator
//   chunk 1   the next weights              first weights, summed by rank 0
//   chunk 2   ...                           the next weights, summed by rank 1
//
// If the model has sparse tables, the chunks of their lists (list_chunks.h)
// come right after chunk 0, since they too are ready last.
//
// The peer that sums a chunk is its *owner*, and sends the total to all the
// others: a reduce-scatter and then an all-gather. Either way a Reducer adds
// the parts in the order of the lane tree, so the bits are the same. Chunk 0
// always goes through the coordinator, which can thus ask all workers for a
// checkpoint after the same round.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/protocol/reducer.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"
#include "worker/core/list_chunks.h"

namespace lockstep::worker {

// A round goes: SendReadyChunk() during the backward pass, SendRest() after it,
// SumOwnChunk() for as long as the effects ask for it, TakePart() and
// TakeTotal() until complete(), and then NextRound(). Parts and totals may also
// come while the backward pass waits for statistics.
//
// A message that does not fit gives Aborted, so that the run tries again.
class AllReduce {
 public:
  // If `order` lists peers, this worker must be among them. `trainer` must
  // outlive the object.
  AllReduce(const v1::TrainOrder& order, Trainer& trainer);

  int64_t round() const { return round_; }

  // Sends the parts of one more chunk that lies wholly among the weights from
  // `first_weight` on. Returns false if there is no such chunk.
  bool SendReadyChunk(int64_t first_weight, Effects& effects);
  // Sends all the other parts, once the trainer has computed the whole round.
  void SendRest(Effects& effects);
  // Adds this worker's parts to one chunk that it owns. It takes one chunk at a
  // time, so that each total is on its way while the next is added.
  absl::Status SumOwnChunk(Effects& effects);

  // Takes a part of a chunk that this worker owns. A faster peer's part may be
  // one round ahead, and is kept for that round.
  absl::Status TakePart(v1::SumChunk part, Effects& effects);
  // Writes a total into the trainer. One that is repeated, or that belongs to
  // another round, is dropped.
  absl::Status TakeTotal(const v1::SumChunk& total);

  // Whether the trainer has all of the round's totals.
  bool complete() const { return sent_all_ && missing_count_ == 0; }
  // Requires complete().
  void NextRound();

 private:
  int ChunkCount() const;
  int ListChunkCount() const;
  bool HasLists(int chunk) const {
    return chunk > 0 && chunk <= ListChunkCount();
  }
  // Negative for a chunk that holds no weights.
  int64_t FirstWeight(int chunk) const;
  absl::Span<float> Gradient(size_t subtree, int chunk) const;
  bool GoesToPeers(int chunk) const { return !peers_.empty() && chunk > 0; }
  int OwnerOf(int chunk) const { return (chunk - 1) % std::ssize(peers_); }
  bool Owns(int chunk) const {
    return GoesToPeers(chunk) && OwnerOf(chunk) == rank_;
  }
  // Returns 0 if this worker owns no chunk below that one.
  int OwnChunkBelow(int chunk) const;
  v1::SumChunk Part(size_t subtree, int chunk);
  // Returns false for a chunk that it owns, whose parts it does not send.
  bool SendParts(int chunk, Effects& effects);

  const int64_t chunk_weights_;
  std::vector<v1::Peer> peers_;  // By rank, or empty.
  int rank_ = -1;
  Trainer& trainer_;
  ListChunks lists_;
  std::optional<Reducer> reducer_;  // Only among peers.

  int64_t round_ = 0;
  // How many chunks are dealt with, counted from the last, which is ready
  // first.
  int chunks_sent_ = 0;
  // The chunk for SumOwnChunk(), or 0 if none is left.
  int next_own_chunk_ = 0;
  bool sent_all_ = false;  // Whether SendRest() has been called.
  // For each chunk, whether its total is awaited. It is not until the chunk is
  // final, since no total can exist without this worker's parts.
  std::vector<bool> missing_;
  int missing_count_ = 0;
};

}  // namespace lockstep::worker
