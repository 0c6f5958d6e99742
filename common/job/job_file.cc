#include "common/job/job_file.h"

#include <cstdlib>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "common/data/paths/locations.h"
#include "common/data/spec/texts.h"
#include "common/files/read_file.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxJobBytes = 1 << 20;

// Makes a job's path absolute, taking it as relative to `folder`. A URL stays
// as it is.
std::string Anchor(std::string path, fs::path folder) {
  if (path.empty() || HasScheme(path)) return path;
  if (const char* const home = std::getenv("HOME");
      home && path.starts_with("~/")) {
    folder = home;
    path.erase(0, 2);
  }
  std::error_code ignored;
  if (path.find_first_of("*?[") != std::string::npos &&
      !fs::exists(folder / path, ignored)) {
    // Only the user's part is a pattern.
    folder = absl::StrReplaceAll(folder.string(),
                                 {{"*", "[*]"}, {"?", "[?]"}, {"[", "[[]"}});
  }
  // Only a leading .. is resolved here. `folder` has no symbolic links, but the
  // rest of the path may.
  for (; path.starts_with("../") || path.starts_with("./");
       path.erase(0, path.find_first_not_of('/', path.find('/')))) {
    if (path.starts_with("..")) folder = folder.parent_path();
  }
  return folder / path;
}

void AnchorPaths(const fs::path& folder, v1::JobSpec& job) {
  if (job.has_init_from()) job.set_init_from(Anchor(job.init_from(), folder));
  if (!job.has_data()) return;
  for (Paths* paths : MutableDataPaths(*job.mutable_data())) {
    for (std::string& path : *paths) path = Anchor(path, folder);
  }
}

}  // namespace

absl::StatusOr<JobFile> JobFile::Amend(
    const v1::JobSpec& spec, absl::Span<const std::string> overrides) {
  JobFile job;
  job.spec_ = spec;
  for (const std::string& assignment : overrides)
    ABSL_RETURN_IF_ERROR(job.Locate(job.mapper_.Set(assignment, job.spec_)));
  AnchorPaths(fs::current_path(), job.spec_);
  ABSL_RETURN_IF_ERROR(job.Locate(CheckJob(job.spec_)));
  return job;
}

absl::StatusOr<JobFile> JobFile::Load(const std::string& path,
                                      absl::Span<const std::string> overrides) {
  // Python's `job(...).save` writes such a folder.
  const fs::path inside = fs::path(path) / "job.yaml";
  std::error_code ignored;
  JobFile job;
  ABSL_RETURN_IF_ERROR(job.Locate(job.Read(
      fs::exists(inside, ignored) ? inside.string() : path, overrides)));
  return job;
}

absl::Status JobFile::Read(const std::string& path,
                           absl::Span<const std::string> overrides) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxJobBytes));
  ABSL_RETURN_IF_ERROR(mapper_.Load(path, text, spec_));
  for (const std::string& assignment : overrides)
    ABSL_RETURN_IF_ERROR(mapper_.Set(assignment, spec_));
  if (!spec_.has_name()) spec_.set_name(fs::path(path).stem().string());
  std::error_code ignored;
  const fs::path folder =
      fs::weakly_canonical(fs::absolute(path).parent_path(), ignored);
  AnchorPaths(folder, spec_);
  for (std::string* const model : MutableModelNames(spec_)) {
    if (!model->empty() &&
        (IsModelFolder(*model) || fs::is_directory(folder / *model, ignored)))
      *model = Anchor(*model, folder);
  }
  // A decay's default length is fixed here, so that a run which is later given
  // more epochs keeps its schedule.
  for (v1::Schedule& each : *spec_.mutable_schedule()) {
    const v1::Decay* const decay = DecayIn(each);
    if (decay == nullptr || decay->has_steps() || decay->has_epochs()) continue;
    (each.has_cosine() ? each.mutable_cosine() : each.mutable_linear())
        ->set_epochs(spec_.epochs());
  }
  return CheckJob(spec_);
}

absl::Status JobFile::Locate(const absl::Status& status) const {
  if (!absl::IsInvalidArgument(status)) return status;
  return absl::InvalidArgumentError(
      mapper_.locations().Locate(status.message()));
}

}  // namespace lockstep
