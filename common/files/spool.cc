#include "common/files/spool.h"

#include "absl/status/status_macros.h"
#include "common/files/input_file.h"

namespace lockstep {

absl::Status Spool::Append(std::string_view bytes) {
  held_ += bytes;
  return std::ssize(held_) > held_bytes_ ? Flush() : absl::OkStatus();
}

absl::Status Spool::Flush() {
  if (!file_) {
    ABSL_ASSIGN_OR_RETURN(file_, ScratchFile::Create(folder_));
  }
  ABSL_RETURN_IF_ERROR(file_->Write(written_, held_));
  written_ += std::ssize(held_);
  held_.clear();
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> Spool::Finish() && {
  if (!file_) return SharedBytes::Own(std::move(held_));
  ABSL_RETURN_IF_ERROR(Flush());
  return MapFile(file_->descriptor(), written_, "a file in " + folder_);
}

}  // namespace lockstep
