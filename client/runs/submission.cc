#include "client/runs/submission.h"

#include <iostream>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "client/display/progress_bar.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/data/paths/locations.h"
#include "common/data/pieces/named_images.h"
#include "common/data/spec/image_options.h"
#include "common/data/spec/texts.h"
#include "common/data/storage/file_list.h"
#include "common/data/storage/image_listing.h"
#include "common/data/storage/storage.h"
#include "common/formats/checkpoint_file.h"
#include "common/formats/model_file.h"
#include "common/interop/delta/delta_tables.h"
#include "common/interop/huggingface/encoder_import.h"
#include "common/interop/huggingface/pretrained_import.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/pretrained_layers.h"
#include "common/job/training_rules.h"
#include "common/plan/inheritance.h"

namespace lockstep::client {
namespace {

// Shows the download of a pretrained model on stderr.
class DownloadBar final : public DownloadListener {
 public:
  void OnStart(const std::string& title, int64_t bytes) override {
    bar_.emplace(std::cerr, TerminalColumns());
    bar_->PrintLine(
        absl::StrFormat("%s (%s MB)", title, Grouped(bytes / 1'000'000)));
  }
  void OnProgress(double share) override {
    bar_->ShowStage("downloading", share, absl::Now());
  }
  void OnEnd() override { bar_.reset(); }

 private:
  std::optional<ProgressBar> bar_;
};

// Call it before ListInputs(), since the data follows the encoder in the
// upload.
void AddEncoder(const v1::Encoder& settings, std::string file,
                Submission& submission) {
  v1::Upload& upload = *submission.request.mutable_upload();
  *upload.mutable_encoder() = settings;
  upload.set_bytes(settings.bytes());
  submission.encoder = std::move(file);
}

absl::StatusOr<Submission> FromCheckpoint(const SubmissionOptions& options) {
  const std::string& path = options.resume_from;
  ABSL_ASSIGN_OR_RETURN(const WholeFile file, OpenWholeFile(path));
  absl::StatusOr<Checkpoint> checkpoint = DecodeCheckpoint(file.bytes);
  if (!checkpoint.ok()) {
    return BadInput("cannot resume from %s: %s", path,
                    checkpoint.status().message());
  }
  // The count of workers suited the cluster that wrote the checkpoint.
  checkpoint->job.clear_workers();
  ABSL_ASSIGN_OR_RETURN(JobFile job,
                        options.job.empty()
                            ? JobFile::Amend(checkpoint->job, options.overrides)
                            : JobFile::Load(options.job, options.overrides));
  checkpoint->job.set_name(job.spec().name());
  if (std::string differences;
      !IsSameTraining(checkpoint->job, job.spec(), &differences)) {
    return BadInput(
        "%s is from another job; undo these changes, or start a new run from "
        "it with init_from:\n%s",
        path, differences);
  }
  if (job.spec().epochs() > checkpoint->job.epochs())
    ABSL_RETURN_IF_ERROR(CheckScheduleLength(job.spec(), checkpoint->plan));
  if (job.spec().init_from() != checkpoint->job.init_from()) {
    std::cerr << absl::StrFormat(
        "note: init_from is not read, since %s descends from %s\n", path,
        Printable(checkpoint->job.init_from()));
  }
  Submission submission = {
      .job = std::move(job), .file = CordOf(file.bytes), .inputs = {path}};
  // It goes on with the same versions of its tables.
  *submission.request.mutable_job() = submission.job.spec();
  *submission.request.mutable_job()->mutable_data()->mutable_snapshots() =
      checkpoint->job.data().snapshots();
  v1::CheckpointStart& start = *submission.request.mutable_checkpoint();
  *start.mutable_plan() = checkpoint->plan;
  *start.mutable_state() = Summarize(checkpoint->state());
  *start.mutable_history() = checkpoint->progress.history();
  if (const v1::Encoder* const encoder =
          EncoderOf(checkpoint->plan.encoding())) {
    // The encoder is sent apart, so the checkpoint is written again without it.
    ABSL_ASSIGN_OR_RETURN(Model model, DecodeModel(file.bytes));
    ABSL_RETURN_IF_ERROR(CheckHasEncoder(model, path));
    AddEncoder(*encoder, std::move(model.encoder), submission);
    ABSL_ASSIGN_OR_RETURN(const Safetensors rest,
                          EncodeCheckpoint(checkpoint->job, checkpoint->plan,
                                           checkpoint->state(), start.state()));
    submission.file = rest.View();
  }
  return submission;
}

// Reads the file that the job's init_from names.
absl::Status AddInitialModel(Submission& submission) {
  const v1::JobSpec& job = submission.job.spec();
  submission.inputs.push_back(job.init_from());
  const absl::StatusOr<WholeFile> file = OpenWholeFile(job.init_from());
  if (!file.ok()) return BadInput("init_from: %s", file.status().message());
  submission.initial_model = file->bytes;
  if (HoldsOnlyWeights(ViewOf(file->bytes))) {
    submission.request.mutable_model();
    submission.file = CordOf(file->bytes);
    return absl::OkStatus();
  }
  absl::StatusOr<Model> model = LoadModel(job.init_from(), *file);
  if (!model.ok()) return BadInput("init_from: %s", model.status().message());
  ABSL_ASSIGN_OR_RETURN(*submission.request.mutable_model()->mutable_encoding(),
                        InheritedEncoding(job, *model));
  ABSL_ASSIGN_OR_RETURN(const Safetensors sent,
                        EncodeModel(model->info, model->graph, model->weights));
  submission.file = sent.View();
  if (const v1::Encoder* const encoder = EncoderOf(model->info.encoding()))
    AddEncoder(*encoder, std::move(model->encoder), submission);
  return absl::OkStatus();
}

// Under init_from, that file has their weights, and a model's encoding also
// describes them.
absl::Status AddPretrainedLayers(Submission& submission) {
  const v1::JobSpec& job = submission.job.spec();
  if (!HasPretrainedLayers(job) || submission.request.model().has_encoding())
    return absl::OkStatus();
  DownloadBar bar;
  ABSL_ASSIGN_OR_RETURN(ImportedLayers imported,
                        ImportPretrainedLayers(job, bar));
  *submission.request.mutable_model() = std::move(imported.start);
  if (!job.has_init_from()) submission.file = imported.weights.View();
  return absl::OkStatus();
}

absl::StatusOr<Submission> FromJob(const SubmissionOptions& options) {
  if (options.job.empty()) {
    return BadInput(
        "name a job's YAML file, or a checkpoint with --resume-from");
  }
  ABSL_ASSIGN_OR_RETURN(JobFile job,
                        JobFile::Load(options.job, options.overrides));
  Submission submission = {.job = std::move(job)};
  const v1::JobSpec& spec = *submission.request.mutable_job() =
      submission.job.spec();
  if (spec.has_init_from())
    ABSL_RETURN_IF_ERROR(submission.job.Locate(AddInitialModel(submission)));
  ABSL_RETURN_IF_ERROR(submission.job.Locate(AddPretrainedLayers(submission)));
  if (const v1::TextOptions* const text = TextWithEncoder(spec.data());
      text != nullptr && submission.encoder.empty()) {
    DownloadBar bar;
    absl::StatusOr<ImportedEncoder> encoder = ImportEncoder(*text, bar);
    ABSL_RETURN_IF_ERROR(submission.job.Locate(encoder.status()));
    AddEncoder(encoder->settings, std::move(encoder->file), submission);
  }
  return submission;
}

void AddToUpload(v1::DataFile file, v1::Upload& upload) {
  file.set_upload_offset(upload.bytes());
  upload.set_bytes(upload.bytes() + file.bytes());
  *upload.mutable_paths()->rbegin()->add_files() = std::move(file);
}

// Adds the data files to the submission's inputs and, under `upload`, to its
// request. Otherwise a path that this machine cannot list is no error, since
// the workers may see it.
absl::Status ListInputs(const v1::JobSpec& job, bool upload,
                        Submission& submission) {
  const Storage storage;
  const v1::DataSpec& data = job.data();
  for (const DataSet set : kDataSets) {
    const auto [key, paths] = AllDataPaths(data)[set];
    for (const std::string& path : paths) {
      submission.inputs.push_back(path);
      // A bucket is not listed here, so that only the workers need its keys.
      if (HasScheme(path) && !upload) continue;
      auto files = ListDataFiles(storage, {path}, data.snapshots(), {}, nullptr,
                                 HasImages(data) && !IsLabelSet(set));
      if (!files.ok() && upload)
        return BadInput("%s: %s", key, files.status().message());
      if (!files.ok()) continue;
      for (const v1::DataFile& file : *files)
        submission.inputs.push_back(file.path());
      if (!upload) continue;
      v1::Upload& sent = *submission.request.mutable_upload();
      sent.add_paths()->set_path(path);
      for (v1::DataFile& file : *files) {
        if (file.has_images()) {
          ABSL_ASSIGN_OR_RETURN(file, WithImageNames(storage, file));
        }
        AddToUpload(std::move(file), sent);
      }
    }
  }
  if (!upload || !HasImages(data)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(v1::DataFile named,
                        NamedImages(storage, DataConfigOf(job)));
  if (!named.has_images()) return absl::OkStatus();
  // None of the job's paths leads to these.
  submission.request.mutable_upload()->add_paths();
  AddToUpload(std::move(named), *submission.request.mutable_upload());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Submission> PrepareSubmission(const SubmissionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Submission submission, options.resume_from.empty()
                                                   ? FromJob(options)
                                                   : FromCheckpoint(options));
  v1::JobSpec& job = *submission.request.mutable_job();
  submission.pinned = PinTables(*job.mutable_data());
  if (!options.may_resume || !absl::IsInvalidArgument(submission.pinned))
    ABSL_RETURN_IF_ERROR(submission.job.Locate(submission.pinned));
  submission.request.set_request_id(RandomId());

  ABSL_RETURN_IF_ERROR(
      submission.job.Locate(ListInputs(job, options.upload, submission)));
  submission.inputs.push_back(options.job);
  return submission;
}

}  // namespace lockstep::client
