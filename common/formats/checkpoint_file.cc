#include "common/formats/checkpoint_file.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/spec/vocabularies.h"
#include "common/formats/id_tensors.h"
#include "common/formats/metadata.h"
#include "common/formats/model_file.h"
#include "common/formats/version1.h"
#include "common/model/architecture.h"
#include "google/protobuf/util/field_mask_util.h"

namespace lockstep {
namespace {

// These cannot clash with a parameter, since no layer is named "training".
constexpr char kWeights[] = "training/weights";
constexpr char kSlots[] = "training/slots";

SharedSpan<float> FloatsNamed(std::string_view name, const Safetensors& file,
                              const SharedBytes& bytes) {
  const Safetensors::Tensor* const tensor = file.Find(name);
  return tensor ? JoinedFloats(bytes, {tensor->bytes}) : SharedSpan<float>();
}

void AddFlat(const std::string& name, const SharedSpan<float>& values,
             Safetensors& file) {
  file.Add(name, {std::ssize(values)}, values.span(), values.owner());
}

// Copies every other field, so that a long history costs no time.
v1::TrainingProgress WithoutHistory(const v1::TrainingProgress& progress) {
  using google::protobuf::util::FieldMaskUtil;
  auto mask = FieldMaskUtil::GetFieldMaskForAllFields<v1::TrainingProgress>();
  mask.mutable_paths()->erase(std::ranges::find(mask.paths(), "history"));
  v1::TrainingProgress rest;
  FieldMaskUtil::MergeMessageTo(progress, mask, {}, &rest);
  return rest;
}

}  // namespace

v1::StateSummary Summarize(const StateView& state) {
  const v1::TrainingProgress& progress = state.progress;
  const auto& history = progress.history();
  const std::string weights = WeightDigest(state.weights.span());
  v1::StateSummary summary;
  v1::Outcome& outcome = *summary.mutable_outcome();
  outcome.set_digest(state.kept_weights.empty()
                         ? weights
                         : WeightDigest(state.kept_weights.span()));
  outcome.set_steps(progress.steps());
  outcome.set_epochs(history.size());
  outcome.set_stopped_early(progress.stopped_early());
  const bool ends_epoch =
      !history.empty() && history.rbegin()->steps() == progress.steps();
  outcome.set_delivered_epoch(progress.kept_epoch() == 0 && ends_epoch
                                  ? history.size()
                                  : progress.kept_epoch());
  if (outcome.delivered_epoch() > 0) {
    *outcome.mutable_metrics() =
        history[outcome.delivered_epoch() - 1].metrics();
  }

  std::string parts = absl::StrFormat(
      "%s %s %s %d %d %d %v", weights, WeightDigest(state.slots.span()),
      outcome.digest(), progress.steps(), history.size(), progress.kept_epoch(),
      progress.stopped_early());
  for (const double sum : progress.epoch_tally())
    absl::StrAppendFormat(&parts, " %a", sum);
  summary.set_digest(Digest(parts));
  return summary;
}

absl::StatusOr<Safetensors> EncodeModelOf(const v1::JobSpec& job,
                                          const v1::Plan& plan,
                                          const StateView& state,
                                          const v1::StateSummary& summary) {
  ABSL_ASSIGN_OR_RETURN(const v1::JobSpec computed, JobOfRun(job, plan));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(computed, plan.encoding()));
  return EncodeModel(
      DescribeModel(computed, plan, summary.outcome()), architecture.model,
      state.kept_weights.empty() ? state.weights : state.kept_weights);
}

absl::StatusOr<Safetensors> EncodeCheckpoint(const v1::JobSpec& job,
                                             const v1::Plan& plan,
                                             const StateView& state,
                                             const v1::StateSummary& summary,
                                             bool with_history) {
  ABSL_ASSIGN_OR_RETURN(Safetensors file,
                        EncodeModelOf(job, plan, state, summary));
  if (!state.kept_weights.empty()) AddFlat(kWeights, state.weights, file);
  if (!state.slots.empty()) AddFlat(kSlots, state.slots, file);
  MoveIdTextsLast(file);

  v1::CheckpointInfo info;
  *info.mutable_job() = job;
  *info.mutable_plan() = plan;
  DetachVocabularies(*info.mutable_plan()->mutable_encoding());
  *info.mutable_progress() =
      with_history ? state.progress : WithoutHistory(state.progress);
  if (!with_history) file.metadata["checkpoint_history"] = "omitted";
  info.set_state_digest(summary.digest());
  file.metadata["checkpoint_version"] = absl::StrCat(kCheckpointFormatVersion);
  ABSL_RETURN_IF_ERROR(PutJson(info, "checkpoint", file));
  return file;
}

absl::StatusOr<Checkpoint> DecodeCheckpoint(const SharedBytes& bytes) {
  ABSL_ASSIGN_OR_RETURN(Model model, DecodeModel(bytes));
  ABSL_ASSIGN_OR_RETURN(const Safetensors file,
                        Safetensors::Parse(ViewOf(bytes)));
  if (file.Metadata("checkpoint").empty()) {
    return BadInput(
        "it is a model without its training state; get that with `lockstep "
        "fetch RUN --checkpoint`, or start a new run from the model with "
        "init_from");
  }
  ABSL_RETURN_IF_ERROR(
      CheckVersion(file, "checkpoint_version", kCheckpointFormatVersion));
  if (!file.Metadata("checkpoint_history").empty()) {
    return BadInput(
        "it lacks its history, which a coordinator keeps apart; get the whole "
        "file with `lockstep fetch RUN --checkpoint`");
  }
  v1::CheckpointInfo info;
  ABSL_RETURN_IF_ERROR(GetJson(file, "checkpoint", info));

  Checkpoint read = {.job = info.job(),
                     .plan = info.plan(),
                     .progress = info.progress(),
                     .weights = FloatsNamed(kWeights, file, bytes),
                     .slots = FloatsNamed(kSlots, file, bytes)};
  ShareVocabularies(model.info.encoding(), *read.plan.mutable_encoding());
  const int64_t kept_epoch = read.progress.kept_epoch();
  (read.weights.empty() ? read.weights : read.kept_weights) =
      std::move(model.weights);
  if (kept_epoch < 0 || (kept_epoch > 0 && read.kept_weights.empty()) ||
      kept_epoch > read.progress.history_size() ||
      std::ssize(read.weights) != read.plan.weight_count() ||
      LacksVocabularies(read.plan.encoding()) ||
      Summarize(read.state()).digest() != info.state_digest()) {
    return BadInput(
        "its training state is damaged: it does not match its digest");
  }
  return read;
}

}  // namespace lockstep
