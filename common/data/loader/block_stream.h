// Makes blocks of streamed rows on a thread of its own, so that reading
// overlaps with training.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "common/data/loader/block_maker.h"
#include "common/os/progress_relay.h"

namespace lockstep {

// The thread makes the blocks that are asked for, and then the one after them.
// It stops at the first error. Only one thread may call this class.
class BlockStream {
 public:
  explicit BlockStream(BlockMaker maker);
  ~BlockStream();

  // Asks for the blocks from `first` to `last`, and lets go of all others.
  // Returns whether they are there. With `wait` they are, unless it fails with
  // the thread's error or is Cancelled.
  absl::StatusOr<bool> Prepare(int64_t first, int64_t last, bool wait,
                               const Interrupted& interrupted);
  // One of the blocks that were last prepared.
  const RowBlock& block(int64_t number) const {
    return *prepared_[number - first_];
  }

 private:
  void Run();
  std::optional<int64_t> FirstMissing(int64_t last) const;

  BlockMaker maker_;
  std::vector<const RowBlock*> prepared_;
  int64_t repeats_ = 0;  // How often the same blocks were asked for again.

  // Guards what follows it. The caller alone changes `first_` and `last_`.
  ProgressRelay relay_;
  int64_t first_ = 0;
  int64_t last_ = -2;
  int64_t ahead_ = 1;  // How many blocks after those are made.
  std::map<int64_t, RowBlock> blocks_;
  RowBlock spare_;  // Memory to use again.
  absl::Status error_;

  std::thread thread_;
};

}  // namespace lockstep
