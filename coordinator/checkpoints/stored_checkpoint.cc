#include "coordinator/checkpoints/stored_checkpoint.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/tensors/safetensors.h"
#include "google/protobuf/json/json.h"

namespace lockstep::coordinator {
namespace {

absl::Status Damaged() { return absl::DataLossError("it is damaged"); }

// Sorts the tensors by their offsets, which is the order that digests use.
absl::StatusOr<Safetensors> Parse(std::string_view bytes) {
  absl::StatusOr<Safetensors> file = Safetensors::Parse(bytes);
  if (!file.ok()) return Damaged();
  std::ranges::sort(file->tensors, {}, [](const Safetensors::Tensor& tensor) {
    return tensor.bytes.data();
  });
  return file;
}

absl::Status ReadJson(const Safetensors& file, const std::string& key,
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
std::string StateDigest(const Safetensors& file, const v1::Outcome& outcome,
                        const v1::TrainingProgress& progress) {
  const Safetensors::Tensor* const weights = file.Find("training/weights");
  const Safetensors::Tensor* const slots = file.Find("training/slots");
  std::string parts =
      absl::StrFormat("%s %s %s %d %d %d %v",
                      weights ? Digest(weights->bytes) : outcome.digest(),
                      Digest(slots ? slots->bytes : std::string_view()),
                      outcome.digest(), progress.steps(), outcome.epochs(),
                      progress.kept_epoch(), progress.stopped_early());
  for (const double sum : progress.epoch_tally())
    absl::StrAppendFormat(&parts, " %a", sum);
  return Digest(parts);
}

}  // namespace

bool LacksHistory(std::string_view bytes) {
  const absl::StatusOr<Safetensors> file = Safetensors::Parse(bytes);
  return file.ok() && !file->Metadata("checkpoint_history").empty();
}

absl::StatusOr<CheckpointContents> ReadContents(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors file, Parse(bytes));
  CheckpointContents contents;
  v1::ModelInfo model;
  ABSL_RETURN_IF_ERROR(ReadJson(file, "checkpoint", contents.info));
  ABSL_RETURN_IF_ERROR(ReadJson(file, "model", model));
  Digester weights;
  for (const Safetensors::Tensor& tensor : file.tensors) {
    if (!tensor.name.starts_with("training/")) weights.Add(tensor.bytes);
  }
  if (weights.Finish() != model.outcome().digest() ||
      StateDigest(file, model.outcome(), contents.info.progress()) !=
          contents.info.state_digest())
    return Damaged();
  contents.state.set_digest(contents.info.state_digest());
  *contents.state.mutable_outcome() = model.outcome();
  return contents;
}

absl::StatusOr<std::string> WholeCheckpoint(
    const v1::Checkpoint& checkpoint, std::string bytes,
    absl::Span<const v1::EpochReport> history) {
  if (Digest(bytes) != checkpoint.checksum()) return Damaged();
  // A file that a client sent is passed on as it is, for a worker to check.
  absl::StatusOr<Safetensors> file = Parse(bytes);
  if (!file.ok() || !checkpoint.has_state() ||
      file->metadata.erase("checkpoint_history") == 0)
    return bytes;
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

absl::StatusOr<std::string> ModelIn(std::string_view checkpoint) {
  ABSL_ASSIGN_OR_RETURN(Safetensors file, Safetensors::Parse(checkpoint));
  std::erase_if(file.metadata, [](const auto& entry) {
    return entry.first.starts_with("checkpoint");
  });
  std::erase_if(file.tensors, [](const Safetensors::Tensor& tensor) {
    return tensor.name.starts_with("training/");
  });
  std::ranges::sort(file.tensors, {}, [](const Safetensors::Tensor& tensor) {
    return tensor.bytes.data();
  });
  return file.Serialize();
}

}  // namespace lockstep::coordinator
