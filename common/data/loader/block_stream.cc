#include "common/data/loader/block_stream.h"

#include <algorithm>
#include <utility>

namespace lockstep {

BlockStream::BlockStream(BlockMaker maker)
    : maker_(std::move(maker)), thread_([this] { Run(); }) {}

BlockStream::~BlockStream() {
  relay_.Stop();
  thread_.join();
}

std::optional<int64_t> BlockStream::FirstMissing(int64_t last) const {
  for (int64_t number = first_; number <= last; ++number) {
    if (!blocks_.contains(number)) return number;
  }
  return std::nullopt;
}

absl::StatusOr<bool> BlockStream::Prepare(int64_t first, int64_t last,
                                          bool wait,
                                          const Interrupted& interrupted) {
  const bool is_same = first == first_ && last == last_;
  const int64_t batches = std::exchange(repeats_, is_same ? repeats_ + 1 : 0);
  if (is_same && !prepared_.empty()) return true;
  prepared_.clear();
  relay_.Update([&] {
    // If a block has many batches, just one spans two of them. The next block
    // can then wait for the memory of the first.
    constexpr int64_t kManyBatches = 16;
    if (!is_same) ahead_ = first < last && batches >= kManyBatches ? 0 : 1;
    first_ = first;
    last_ = last;
    for (auto held = blocks_.begin(); held != blocks_.end();) {
      const auto old = held++;
      if (old->first < first || old->first > last + 1)
        spare_ = std::move(blocks_.extract(old).mapped());
    }
  });
  absl::Status error;
  const auto settled = [&] {
    if (FirstMissing(last)) {
      error = error_;
      return !wait || !error.ok();
    }
    for (int64_t number = first; number <= last; ++number)
      prepared_.push_back(&blocks_[number]);
    return true;
  };
  if (!relay_.Await(settled, interrupted)) return absl::CancelledError();
  if (wait && !error.ok()) return error;
  return !prepared_.empty();
}

void BlockStream::Run() {
  const Interrupted beat = [this] { return relay_.Beat(); };
  std::optional<int64_t> number;
  bool is_awaited = false;
  RowBlock block;
  const auto has_work = [&] {
    number = FirstMissing(
        std::max(last_, std::min(last_ + ahead_, maker_.blocks() - 1)));
    if (number) block = std::exchange(spare_, {});
    is_awaited = number <= last_;
    return number || maker_.CanReadAhead();
  };
  for (absl::Status status; status.ok() && relay_.Await(has_work);) {
    status = number ? maker_.Make(*number, is_awaited, beat, block)
                    : maker_.ReadAhead(beat);
    relay_.Update([&] {
      error_ = status;
      if (number && status.ok()) blocks_[*number] = std::exchange(block, {});
    });
  }
}

}  // namespace lockstep
