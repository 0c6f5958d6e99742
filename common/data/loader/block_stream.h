#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "common/data/loader/block_maker.h"
#include "common/os/pulse.h"

namespace lockstep::worker {

// Has a thread of its own make the blocks that are asked for, and the one after
// them. Only one thread may call it.
class BlockStream {
 public:
  explicit BlockStream(BlockMaker maker);
  ~BlockStream();

  // Asks for the blocks from `first` to `last`, and lets go of all others.
  // Returns whether they are there, which is so after a `wait` that succeeds.
  absl::StatusOr<bool> Prepare(int64_t first, int64_t last, bool wait,
                               const Interrupted& interrupted);
  // One of those.
  const Block& block(int64_t number) const {
    return *prepared_[number - first_];
  }

 private:
  void Run();
  std::optional<int64_t> FirstMissing(int64_t last) const;

  BlockMaker maker_;
  std::vector<const Block*> prepared_;

  // Guards what follows it. The caller alone changes `first_` and `last_`.
  Pulse pulse_;
  int64_t first_ = 0;
  int64_t last_ = -2;
  std::map<int64_t, Block> blocks_;
  Block spare_;  // Memory to use again.
  absl::Status error_;

  std::thread thread_;
};

}  // namespace lockstep::worker
