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

std::vector<std::vector<v1::SumChunk>> StatisticsExchange::Cut(int64_t round) {
  CHECK(complete());
  if (std::exchange(round_, round) != round) last_chunk_ = 0;
  const absl::Span<float> totals = trainer_.statistics(0);
  std::vector<std::vector<v1::SumChunk>> chunks;
  for (size_t first = 0; first < totals.size(); first += chunk_floats_) {
    missing_[--last_chunk_] = totals.subspan(first, chunk_floats_);
    auto& parts = chunks.emplace_back(trainer_.subtrees().size());
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].set_chunk(last_chunk_);
      parts[i].set_gradient(
          CopyToCord(trainer_.statistics(i).subspan(first, chunk_floats_)));
    }
  }
  return chunks;
}

absl::Status StatisticsExchange::TakeTotal(const v1::SumChunk& total) {
  const auto place = missing_.find(total.chunk());
  if (place == missing_.end()) return absl::OkStatus();
  if (total.gradient().size() != place->second.size() * sizeof(float))
    return absl::AbortedError("got statistics of the wrong size");
  CopyFromCord(total.gradient(), place->second);
  missing_.erase(place);
  return absl::OkStatus();
}

}  // namespace lockstep::worker
