// Cuts the batch statistics at which a step has stopped into chunks for the
// all-reduce (all_reduce.h), and writes their totals back into the Trainer.
//
// A round's chunks of statistics are numbered -1, -2 and so on, through all its
// exchanges. That tells them from each other and from the gradient's chunks,
// which may be under way at the same time.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

class StatisticsExchange {
 public:
  // `trainer` must outlive the object.
  StatisticsExchange(const v1::TrainOrder& order, Trainer& trainer);

  // Returns each chunk's part for each subtree.
  std::vector<std::vector<v1::SumChunk>> Cut(int64_t round);
  // Writes a total into the trainer. One that is repeated, or that belongs to
  // another exchange, is dropped. One of the wrong size gives Aborted.
  absl::Status TakeTotal(const v1::SumChunk& total);
  // Whether the trainer has the totals of all that was sent.
  bool complete() const { return missing_.empty(); }

 private:
  const size_t chunk_floats_;
  Trainer& trainer_;

  int64_t round_ = 0;
  int last_chunk_ = 0;
  // Where each total that is still to come belongs, by its chunk.
  std::map<int, absl::Span<float>> missing_;
};

}  // namespace lockstep::worker
