#include "worker/sum_exchange.h"

#include <algorithm>
#include <string_view>

namespace lockstep::worker {
namespace {

template <typename T>
absl::Span<char> Bytes(absl::Span<T> values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * sizeof(T)};
}

std::string_view View(absl::Span<char> bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace

std::vector<v1::SumChunk> SumExchange::Contribute(Trainer& trainer) {
  // Even a round without a gradient has one chunk, which carries the tally.
  const int64_t size = std::ssize(Bytes(trainer.gradient(0)));
  missing_.assign(
      std::max<int64_t>((size + chunk_bytes_ - 1) / chunk_bytes_, 1), true);
  ++round_;
  std::vector<v1::SumChunk> parts;
  for (int chunk = 0; chunk < std::ssize(missing_); ++chunk) {
    for (size_t i = 0; i < trainer.subtrees().size(); ++i) {
      v1::SumChunk& part = parts.emplace_back();
      part.set_round(round_);
      part.set_chunk(chunk);
      part.set_first_lane(trainer.subtrees()[i].first);
      part.set_lane_count(trainer.subtrees()[i].count);
      part.set_gradient(View(Bytes(trainer.gradient(i))
                                 .subspan(chunk * chunk_bytes_, chunk_bytes_)));
      if (chunk == 0) part.set_tally(View(Bytes(trainer.tally(i))));
    }
  }
  return parts;
}

absl::StatusOr<bool> SumExchange::Take(const v1::SumChunk& sum,
                                       Trainer& trainer) {
  if (sum.round() != round_) return false;
  if (sum.chunk() < 0 || sum.chunk() >= std::ssize(missing_))
    return absl::AbortedError("got a sum with too many chunks");
  const absl::Span<char> gradient =
      Bytes(trainer.gradient(0))
          .subspan(sum.chunk() * chunk_bytes_, chunk_bytes_);
  const absl::Span<char> tally =
      sum.chunk() == 0 ? Bytes(trainer.tally(0)) : absl::Span<char>();
  if (sum.gradient().size() != gradient.size() ||
      sum.tally().size() != tally.size())
    return absl::AbortedError("got a sum of the wrong size");
  std::copy(sum.gradient().begin(), sum.gradient().end(), gradient.begin());
  std::copy(sum.tally().begin(), sum.tally().end(), tally.begin());
  missing_[sum.chunk()] = false;
  return std::ranges::count(missing_, true) == 0;
}

}  // namespace lockstep::worker
