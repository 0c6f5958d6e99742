#include "worker/core/statistics_exchange.h"

#include <algorithm>
#include <utility>

#include "common/protocol/reducer.h"
#include "glog/logging.h"

namespace lockstep::worker {

StatisticsExchange::StatisticsExchange(const v1::TrainOrder& order,
                                       Trainer& trainer)
    : chunk_floats_(std::max<size_t>(order.chunk_bytes() / sizeof(float), 1)),
      trainer_(trainer) {}

void StatisticsExchange::Send(int64_t round, Effects& effects) {
  CHECK(complete());
  if (std::exchange(round_, round) != round) last_chunk_ = 0;
  const absl::Span<float> totals = trainer_.statistics(0);
  for (size_t first = 0; first < totals.size(); first += chunk_floats_) {
    missing_[--last_chunk_] = totals.subspan(first, chunk_floats_);
    for (size_t i = 0; i < trainer_.subtrees().size(); ++i) {
      v1::SumChunk& part = *effects.AddMessage().mutable_part();
      part.set_round(round);
      part.set_chunk(last_chunk_);
      part.set_first_lane(trainer_.subtrees()[i].first);
      part.set_lane_count(trainer_.subtrees()[i].count);
      part.set_gradient(
          CopyToCord(trainer_.statistics(i).subspan(first, chunk_floats_)));
    }
  }
}

absl::Status StatisticsExchange::TakeTotal(const v1::SumChunk& total) {
  const auto place = missing_.find(total.chunk());
  if (total.round() != round_ || place == missing_.end())
    return absl::OkStatus();
  if (total.gradient().size() != place->second.size() * sizeof(float))
    return absl::AbortedError("got statistics of the wrong size");
  CopyFromCord(total.gradient(), place->second);
  missing_.erase(place);
  return absl::OkStatus();
}

}  // namespace lockstep::worker
