#include "client/runs/fetch.h"

#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/data/spec/texts.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/storage.h"
#include "common/formats/checkpoint_file.h"
#include "common/formats/model_file.h"
#include "common/job/run_state.h"
#include "common/model/objective.h"
#include "common/tensors/encoder_file.h"

namespace lockstep::client {
namespace {

// The coordinator stores a run's text encoder once, apart from its checkpoints.
absl::StatusOr<std::string> FetchCheckedEncoder(const CoordinatorClient& client,
                                                const v1::Run& run,
                                                const v1::Encoder& settings) {
  absl::StatusOr<std::string> encoder = client.FetchEncoder(run);
  if (!absl::IsDataLoss(encoder.status()))
    ABSL_RETURN_IF_ERROR(encoder.status());
  if (!encoder.ok() || Digest(*encoder) != settings.digest()) {
    return absl::InternalError(absl::StrFormat(
        "the coordinator's copy of the encoder of %s is damaged; restore it "
        "from a backup, or train the job afresh",
        run.id()));
  }
  return encoder;
}

}  // namespace

absl::StatusOr<v1::Outcome> FetchToFile(const CoordinatorClient& client,
                                        const v1::Run& run,
                                        const std::string& path,
                                        const FetchOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, client.Fetch(run, options.epoch));
  if (options.epoch > 0 && !options.whole_state) {
    // The user wants this epoch's weights or their average, and not the best
    // ones so far, which early stopping keeps in the checkpoint too.
    ABSL_ASSIGN_OR_RETURN(Checkpoint own, DecodeCheckpoint(bytes));
    const absl::Span<const float> average =
        OptimizerOf(own.job).AverageIn(own.state.slots);
    own.state.kept_weights.assign(average.begin(), average.end());
    own.state.progress.clear_kept_epoch();
    ABSL_ASSIGN_OR_RETURN(
        bytes, EncodeCheckpoint(own.job, own.plan, own.state.view()));
  }
  const absl::StatusOr<Model> model = DecodeModel(bytes);
  if (!model.ok()) {
    return absl::InternalError(
        absl::StrFormat("cannot use the checkpoint of %s: %s", run.id(),
                        model.status().message()));
  }
  if (options.epoch == 0 && !options.accept_older &&
      Position(model->info.outcome()) < Position(run.outcome())) {
    return absl::DataLossError(absl::StrFormat(
        "the last checkpoint of %s is damaged or missing; `lockstep resume %s` "
        "trains the rest again, and `lockstep fetch` gives the one before",
        run.id(), run.id()));
  }
  if (options.whole_state) {
    // The run may have been given other epochs or paths since the checkpoint
    // was written, so the file gets the run's present job.
    ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, DecodeCheckpoint(bytes));
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeCheckpoint(run.job(), checkpoint.plan,
                                                  checkpoint.state.view()));
  } else {
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeModel(*model));
  }
  if (const v1::Encoder* const settings = EncoderOf(model->info.encoding())) {
    ABSL_ASSIGN_OR_RETURN(const std::string encoder,
                          FetchCheckedEncoder(client, run, *settings));
    ABSL_ASSIGN_OR_RETURN(bytes, WithEncoder(bytes, encoder));
  }
  const absl::Status written = WriteAnywhere(path, bytes);
  if (written.ok()) return model->info.outcome();
  return absl::Status(
      written.code(),
      absl::StrFormat(
          "%s. The model is safe: get it with `lockstep fetch %s -o FILE`",
          written.message(), run.id()));
}

absl::StatusOr<v1::Outcome> FetchBestToFile(const CoordinatorClient& client,
                                            v1::Run& run,
                                            const std::string& path,
                                            bool whole_state) {
  const int64_t best = run.best_epoch();
  if (best == 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("%s has no best epoch: it is %s, and has saved none",
                        run.id(), StateName(run.state())));
  }
  // Early stopping keeps the best weights in every later checkpoint.
  const bool kept = !whole_state && !run.job().checkpoint().has_keep_best() &&
                    run.job().has_early_stopping() &&
                    run.job().early_stopping().restore_best_weights();
  absl::StatusOr<v1::Outcome> outcome =
      FetchToFile(client, run, path,
                  {.epoch = kept ? 0 : best, .whole_state = whole_state});
  if (outcome.ok()) {
    std::cerr << absl::StrFormat("the best epoch by %s is %d\n", run.best_by(),
                                 kept ? outcome->delivered_epoch() : best);
  }
  if (!absl::IsFailedPrecondition(outcome.status())) return outcome;
  // The checkpoint may just have been dropped in favour of a better epoch's.
  ABSL_ASSIGN_OR_RETURN(run, client.Inspect(run.id()));
  if (run.best_epoch() != best)
    return FetchBestToFile(client, run, path, whole_state);
  return absl::FailedPreconditionError(absl::StrFormat(
      "the best epoch of %s by %s is %d, and its checkpoint was not kept; "
      "train with checkpoint.keep_best, or again with --set epochs=%d",
      run.id(), run.best_by(), best, best));
}

}  // namespace lockstep::client
