// Sends the file that a generation starts from to the members that lack the
// state: the newest checkpoint, or the model that the run was submitted with.
// It first has the file checked, and then reads it a window at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/protocol/file_pieces.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// Does one read at a time, through Effects::reads.
class CheckpointReader {
 public:
  // Both must outlive it.
  CheckpointReader(const StoredRun& run, const Context& context)
      : run_(run), context_(context) {}

  void Check(const v1::Checkpoint& checkpoint, Effects& effects);
  bool HasChecked(const v1::Checkpoint& checkpoint) const {
    return !window_ && checkpoint.file() == file_;
  }
  // Starts sending the file that it has checked, in messages of `generation`.
  void Send(std::vector<WorkerId> receivers, uint64_t generation,
            Effects& effects);
  void OnTaken(WorkerId receiver, int64_t offset, Effects& effects);
  // Stops that, if it has begun.
  void NewGeneration() {
    if (window_) Forget();
  }
  void Forget();

  bool reading() const { return reading_.has_value(); }
  // Takes the disk's answer. A file that the check finds damaged or missing
  // (NotFound) is struck off the run's list, so that the one before it is tried
  // next. An error while sending is Aborted, since a new check will tell more.
  // Any other is returned as it is. `effects` must be empty.
  absl::Status Finish(absl::StatusOr<FileData> data, Effects& effects);

 private:
  absl::Status FinishCheck(const std::string& file,
                           const absl::StatusOr<FileData>& survey,
                           Effects& effects);
  void SendMore(Effects& effects);
  void SendPieces(int64_t offset, const absl::Cord& bytes, Effects& effects);

  const StoredRun& run_;
  const Context& context_;
  std::optional<ReadTask> reading_;

  // What is sent is `header_`, and then the stored file from `body_` on.
  std::string file_;
  std::string header_;
  int64_t body_ = 0;
  int64_t body_size_ = 0;

  std::optional<SendWindow> window_;
  std::vector<WorkerId> receivers_;
  uint64_t generation_ = 0;
};

}  // namespace lockstep::coordinator
