// Cuts the lists of a round's sparse tables into chunks for the all-reduce, and
// puts their totals together again. A list's length differs from worker to
// worker, so a chunk has no fixed range: chunk k of n has the rows whose ids
// leave the remainder k, which spreads the common ids evenly.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/base/row_list.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Chunks count from 0 here. `trainer` must outlive the object.
class ListChunks {
 public:
  explicit ListChunks(Trainer& trainer) : trainer_(trainer) {}

  // Call it once the trainer has computed the round.
  void Cut(int count);
  // Moves a chunk of one subtree's lists into `part`.
  void TakePart(size_t subtree, int chunk, v1::SumChunk& part);
  // Takes each chunk's total once. With the last, the trainer has the totals.
  // One that does not fit gives Aborted.
  absl::Status AddTotal(const v1::SumChunk& total);

 private:
  Trainer& trainer_;
  // By subtree, by list and by chunk.
  std::vector<std::vector<std::vector<RowList>>> parts_;
  std::vector<std::vector<RowList>> totals_;  // By list.
  int missing_ = 0;
};

}  // namespace lockstep::worker
