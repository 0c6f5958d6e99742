// Sums a step's batch statistics over all lanes, in the middle of the step, and
// leaves the same totals in every worker's Trainer. StepLoop owns one beside
// its AllReduce (all_reduce.h), whose rounds it shares.
//
// Statistics are small, so they always go through the coordinator. A round's
// chunks of them are numbered -1, -2 and so on, through all its exchanges. That
// tells them from each other and from the gradient's chunks, which may be under
// way at the same time.
#pragma once

#include <cstdint>
#include <map>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

class StatisticsExchange {
 public:
  // `trainer` must outlive the object.
  StatisticsExchange(const v1::TrainOrder& order, Trainer& trainer);

  // Sends the parts of the exchange at which the trainer has stopped.
  void Send(int64_t round, Effects& effects);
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
