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
absl::StatusOr<SharedBytes> FetchCheckedEncoder(const CoordinatorClient& client,
                                                const v1::Run& run,
                                                const v1::Encoder& settings) {
  absl::StatusOr<SharedBytes> encoder = client.FetchEncoder(run);
  if (!absl::IsDataLoss(encoder.status()))
    ABSL_RETURN_IF_ERROR(encoder.status());
  if (!encoder.ok() || Digest(ViewOf(*encoder)) != settings.digest()) {
    return absl::InternalError(absl::StrFormat(
        "the coordinator's copy of the encoder of %s is damaged; restore it "
        "from a backup, or train the job afresh",
        run.id()));
  }
  return encoder;
}

// A file that is ready to be written, but for its encoder.
struct Delivery {
  v1::ModelInfo info;
  Safetensors file;
};

absl::StatusOr<Delivery> DeliveryOf(const SharedBytes& bytes,
                                    const v1::Run& run,
                                    const FetchOptions& options) {
  if (options.epoch == 0 && !options.whole_state) {
    ABSL_ASSIGN_OR_RETURN(Model model, DecodeModel(bytes));
    ABSL_ASSIGN_OR_RETURN(Safetensors file,
                          EncodeModel(model.info, model.graph, model.weights));
    return Delivery{std::move(model.info), std::move(file)};
  }
  ABSL_ASSIGN_OR_RETURN(Checkpoint own, DecodeCheckpoint(bytes));
  if (options.whole_state) {
    // The run may have been given other epochs or paths since the checkpoint
    // was written, so the file gets the run's present job.
    own.job = run.job();
  } else {
    // The user wants this epoch's weights or their average, and not the best
    // ones so far, which early stopping keeps in the checkpoint too.
    own.kept_weights = {OptimizerOf(own.job).AverageIn(own.slots.span()),
                        own.slots.owner()};
    own.progress.clear_kept_epoch();
  }
  const v1::StateSummary summary = Summarize(own.state());
  ABSL_ASSIGN_OR_RETURN(
      Safetensors file,
      options.whole_state
          ? EncodeCheckpoint(own.job, own.plan, own.state(), summary)
          : EncodeModelOf(own.job, own.plan, own.state(), summary));
  return Delivery{DescribeModel(own.job, own.plan, summary.outcome()),
                  std::move(file)};
}

}  // namespace

absl::StatusOr<v1::Outcome> FetchToFile(const CoordinatorClient& client,
                                        const v1::Run& run,
                                        const std::string& path,
                                        const FetchOptions& options) {
  ABSL_ASSIGN_OR_RETURN(
      const SharedBytes bytes,
      client.Fetch(run, options.epoch,
                   /*model_only=*/options.epoch == 0 && !options.whole_state));
  absl::StatusOr<Delivery> model = DeliveryOf(bytes, run, options);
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
  SharedBytes encoder;
  if (const v1::Encoder* const settings = EncoderOf(model->info.encoding())) {
    ABSL_ASSIGN_OR_RETURN(encoder, FetchCheckedEncoder(client, run, *settings));
    ABSL_RETURN_IF_ERROR(AddEncoderTensors(ViewOf(encoder), model->file));
  }
  const absl::Status written = WriteAnywhere(path, model->file.View());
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
