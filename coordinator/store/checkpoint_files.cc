#include "coordinator/store/checkpoint_files.h"

#include <cstdint>
#include <limits>

#include "absl/status/status_macros.h"
#include "common/files/durable_file.h"
#include "common/files/read_file.h"
#include "common/os/fault_point.h"

namespace lockstep::coordinator {

absl::Status CheckpointFiles::WriteAndSync(const std::string& file,
                                           std::string_view bytes) const {
  FaultPoint("checkpoint-received");
  ABSL_ASSIGN_OR_RETURN(const auto output, DurableFile::Create(PathOf(file)));
  ABSL_RETURN_IF_ERROR(output->Append(bytes));
  FaultPoint("checkpoint-written");
  ABSL_RETURN_IF_ERROR(output->Commit());
  FaultPoint("checkpoint-synced");
  return absl::OkStatus();
}

absl::StatusOr<std::string> CheckpointFiles::Read(
    const std::string& file) const {
  std::error_code error;
  if (!std::filesystem::exists(PathOf(file), error) && !error)
    return absl::NotFoundError(file);
  return ReadFile(PathOf(file), std::numeric_limits<int64_t>::max());
}

bool CheckpointFiles::Exists(const std::string& file) const {
  std::error_code ignored;
  return std::filesystem::exists(PathOf(file), ignored);
}

void CheckpointFiles::Remove(const std::string& file) const {
  std::error_code ignored;
  std::filesystem::remove(PathOf(file), ignored);
}

}  // namespace lockstep::coordinator
