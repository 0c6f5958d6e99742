#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"
#include "worker/trainer.h"

namespace lockstep::worker {

// Sums a trainer's part of each round across lanes, through the coordinator.
class SumExchange {
 public:
  explicit SumExchange(int64_t chunk_bytes) : chunk_bytes_(chunk_bytes) {}

  // Starts the next round, and returns the chunks to send.
  std::vector<v1::SumChunk> Contribute(Trainer& trainer);

  // Writes a chunk of the sum into the trainer. Returns whether that completes
  // the round. A chunk of another round is dropped.
  absl::StatusOr<bool> Take(const v1::SumChunk& sum, Trainer& trainer);

 private:
  int64_t chunk_bytes_;
  int64_t round_ = -1;
  std::vector<bool> missing_;
};

}  // namespace lockstep::worker
