#include "coordinator/store/checkpoint_files.h"

#include "absl/status/status_macros.h"
#include "common/files/input_file.h"
#include "common/os/fault_point.h"

namespace lockstep::coordinator {

absl::Status FileWriter::Write(const CheckpointFiles& files,
                               const WriteTask& task) {
  auto entry = open_.extract(task.file);
  std::unique_ptr<DurableFile> output;
  if (entry) {
    output = std::move(entry.mapped());
  } else {
    FaultPoint("checkpoint-received");
    ABSL_ASSIGN_OR_RETURN(output, DurableFile::Create(files.PathOf(task.file)));
  }
  for (const std::string_view part : task.bytes.Chunks())
    ABSL_RETURN_IF_ERROR(output->Append(part));
  if (!task.last) {
    open_[task.file] = std::move(output);
    return absl::OkStatus();
  }
  FaultPoint("checkpoint-written");
  ABSL_RETURN_IF_ERROR(output->Commit());
  FaultPoint("checkpoint-synced");
  return absl::OkStatus();
}

absl::StatusOr<FileSource> CheckpointFiles::Open(
    const std::string& file) const {
  ABSL_ASSIGN_OR_RETURN(const auto input, InputFile::Open(PathOf(file)));
  return FileSource{input->size(), [input](int64_t offset, int64_t count) {
                      return input->Read(offset, count);
                    }};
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
