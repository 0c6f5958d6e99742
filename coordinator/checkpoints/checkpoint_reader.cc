#include "coordinator/checkpoints/checkpoint_reader.h"

#include <utility>

#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/state/run_commands.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

void CheckpointReader::Start(const v1::Checkpoint& checkpoint,
                             Effects& effects) {
  CHECK(!reading());
  reading_ = checkpoint.file();
  effects.reads.push_back({run_.id, reading_});
}

absl::Status CheckpointReader::Finish(absl::StatusOr<std::string> bytes,
                                      Effects& effects) {
  CHECK(effects.empty());
  const std::string file = std::exchange(reading_, "");
  // A `fetch` may have struck it off in the meantime.
  const v1::Checkpoint* const wanted = run_.LatestFile();
  if (!wanted || wanted->file() != file) return absl::OkStatus();
  if (bytes.ok())
    bytes = WholeCheckpoint(*wanted, *std::move(bytes), run_.history);
  if (bytes.ok()) {
    file_ = file;
    bytes_ = *std::move(bytes);
    return absl::OkStatus();
  }
  if (!absl::IsDataLoss(bytes.status()) && !absl::IsNotFound(bytes.status()))
    return bytes.status();
  effects = DiscardDamaged(run_, file, context_);
  return absl::OkStatus();
}

std::string CheckpointReader::Take() {
  file_.clear();
  return std::exchange(bytes_, {});
}

}  // namespace lockstep::coordinator
