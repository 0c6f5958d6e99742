#include "coordinator/checkpoints/stored_checkpoint.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/tensors/safetensors.h"
#include "google/protobuf/json/json.h"

namespace lockstep::coordinator {
namespace {

absl::Status Damaged() { return absl::DataLossError("it is damaged"); }

bool IsTrainingState(const SafetensorsHeader::Entry& entry) {
  return entry.name.starts_with("training/");
}

// The digest of the chosen tensors, end to end.
absl::StatusOr<std::string> DigestOf(
    const FileSource& file, const SafetensorsHeader& header,
    absl::FunctionRef<bool(const SafetensorsHeader::Entry&)> chosen) {
  Digester digester;
  for (const SafetensorsHeader::Entry& entry : header.entries) {
    if (!chosen(entry)) continue;
    ABSL_RETURN_IF_ERROR(file.Part(entry.offset, entry.size)
                             .ReadAll([&](std::string_view piece) {
                               digester.Add(piece);
                               return absl::OkStatus();
                             }));
  }
  return digester.Finish();
}

absl::Status ReadJson(const SafetensorsHeader& file, const std::string& key,
                      google::protobuf::Message& message) {
  const std::string_view json = file.Metadata(key);
  return Digest(json) == file.Metadata(key + "_checksum") &&
                 google::protobuf::json::JsonStringToMessage(json, &message)
                     .ok()
             ? absl::OkStatus()
             : Damaged();
}

// Must match Summarize in common/formats/checkpoint_file.cc. That one cannot be
// used, because it needs the history, which this file may lack.
absl::StatusOr<std::string> StateDigest(const FileSource& file,
                                        const SafetensorsHeader& header,
                                        const v1::Outcome& outcome,
                                        const v1::TrainingProgress& progress) {
  const auto digest_of = [&](std::string_view name) {
    return DigestOf(file, header, [&](const SafetensorsHeader::Entry& entry) {
      return entry.name == name;
    });
  };
  ABSL_ASSIGN_OR_RETURN(const auto weights, digest_of("training/weights"));
  ABSL_ASSIGN_OR_RETURN(const auto slots, digest_of("training/slots"));
  const bool has_kept = weights != Digest(std::string_view());
  std::string parts = absl::StrFormat(
      "%s %s %s %d %d %d %v", has_kept ? weights : outcome.digest(), slots,
      outcome.digest(), progress.steps(), outcome.epochs(),
      progress.kept_epoch(), progress.stopped_early());
  for (const double sum : progress.epoch_tally())
    absl::StrAppendFormat(&parts, " %a", sum);
  return Digest(parts);
}

}  // namespace

absl::StatusOr<FileData> ReadFor(const ReadTask& task, const FileSource& file) {
  FileData data;
  if (task.size > 0) {
    if (task.offset + task.size > file.size) return Damaged();
    ABSL_ASSIGN_OR_RETURN(data.bytes, file.read(task.offset, task.size));
    return data;
  }
  Digester digester;
  ABSL_RETURN_IF_ERROR(file.ReadAll([&](std::string_view piece) {
    digester.Add(piece);
    return absl::OkStatus();
  }));
  ABSL_ASSIGN_OR_RETURN(data.bytes, ReadHeaderBytes(file));
  data.file_size = file.size;
  data.checksum = digester.Finish();
  return data;
}

bool LacksHistory(std::string_view bytes) {
  const absl::StatusOr<Safetensors> file = Safetensors::Parse(bytes);
  return file.ok() && !file->Metadata("checkpoint_history").empty();
}

absl::StatusOr<CheckpointContents> ReadContents(const FileSource& file) {
  ABSL_ASSIGN_OR_RETURN(const SafetensorsHeader header, ReadHeader(file));
  CheckpointContents contents;
  v1::ModelInfo model;
  ABSL_RETURN_IF_ERROR(ReadJson(header, "checkpoint", contents.info));
  ABSL_RETURN_IF_ERROR(ReadJson(header, "model", model));
  ABSL_ASSIGN_OR_RETURN(
      const std::string weights,
      DigestOf(file, header, [](const SafetensorsHeader::Entry& entry) {
        return entry.type == "F32" && !IsTrainingState(entry);
      }));
  ABSL_ASSIGN_OR_RETURN(
      const std::string state,
      StateDigest(file, header, model.outcome(), contents.info.progress()));
  if (weights != model.outcome().digest() ||
      state != contents.info.state_digest())
    return Damaged();
  contents.state.set_digest(contents.info.state_digest());
  *contents.state.mutable_outcome() = model.outcome();
  return contents;
}

absl::StatusOr<std::string> WholeHeader(
    const v1::Checkpoint& checkpoint, const FileData& survey,
    absl::Span<const v1::EpochReport> history) {
  if (survey.checksum != checkpoint.checksum()) return Damaged();
  // A file that a client sent is passed on as it is, for a worker to check.
  auto file = SafetensorsHeader::Parse(survey.bytes, survey.file_size);
  if (!file.ok() || !checkpoint.has_state() ||
      file->metadata.erase("checkpoint_history") == 0)
    return survey.bytes;
  v1::CheckpointInfo info;
  ABSL_RETURN_IF_ERROR(ReadJson(*file, "checkpoint", info));
  const int64_t epochs = checkpoint.state().outcome().epochs();
  if (epochs > std::ssize(history)) return Damaged();
  const auto done = history.first(epochs);
  info.mutable_progress()->mutable_history()->Assign(done.begin(), done.end());
  std::string json;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      info, &json, {.preserve_proto_field_names = true}));
  file->metadata["checkpoint_checksum"] = Digest(json);
  file->metadata["checkpoint"] = std::move(json);
  return file->Serialize();
}

absl::StatusOr<FileSource> WholeCheckpoint(
    const v1::Checkpoint& checkpoint, const FileSource& file,
    absl::Span<const v1::EpochReport> history) {
  ABSL_ASSIGN_OR_RETURN(const FileData survey, ReadFor({}, file));
  ABSL_ASSIGN_OR_RETURN(std::string header,
                        WholeHeader(checkpoint, survey, history));
  const int64_t body = std::ssize(survey.bytes);
  return JoinedFile(
      {FileInMemory(std::move(header)), file.Part(body, file.size - body)});
}

absl::StatusOr<FileSource> ModelIn(const FileSource& checkpoint,
                                   const FileSource& encoder) {
  ABSL_ASSIGN_OR_RETURN(SafetensorsHeader header, ReadHeader(checkpoint));
  std::erase_if(header.metadata, [](const auto& entry) {
    return entry.first.starts_with("checkpoint");
  });
  std::erase_if(header.entries, IsTrainingState);
  std::vector<FileSource> parts(1);
  for (const SafetensorsHeader::Entry& entry : header.entries)
    parts.push_back(checkpoint.Part(entry.offset, entry.size));
  if (encoder.size > 0) {
    ABSL_ASSIGN_OR_RETURN(const SafetensorsHeader added, ReadHeader(encoder));
    for (const SafetensorsHeader::Entry& entry : added.entries) {
      header.entries.push_back(entry);
      parts.push_back(encoder.Part(entry.offset, entry.size));
    }
  }
  parts[0] = FileInMemory(header.Serialize());
  return JoinedFile(std::move(parts));
}

}  // namespace lockstep::coordinator
