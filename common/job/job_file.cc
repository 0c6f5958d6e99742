#include "common/job/job_file.h"

#include <cstdlib>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/job/job_rules.h"
#include "common/os/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxJobBytes = 1 << 20;

std::string Anchor(std::string path, fs::path folder) {
  if (path.empty() || absl::StrContains(path, "://")) return path;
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
  return (folder / path).lexically_normal();
}

}  // namespace

absl::StatusOr<JobFile> JobFile::Load(const std::string& path,
                                      absl::Span<const std::string> overrides) {
  JobFile job;
  ABSL_RETURN_IF_ERROR(job.Locate(job.Read(path, overrides)));
  return job;
}

absl::Status JobFile::Read(const std::string& path,
                           absl::Span<const std::string> overrides) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxJobBytes));
  ABSL_RETURN_IF_ERROR(mapper_.Load(path, text, spec_));
  for (const std::string& assignment : overrides)
    ABSL_RETURN_IF_ERROR(mapper_.Set(assignment, spec_));
  if (!spec_.has_name()) spec_.set_name(fs::path(path).stem().string());
  if (spec_.has_data()) {
    std::error_code ignored;
    const fs::path folder =
        fs::weakly_canonical(fs::absolute(path).parent_path(), ignored);
    for (auto* paths : {spec_.mutable_data()->mutable_train(),
                        spec_.mutable_data()->mutable_validation()}) {
      for (std::string& data_path : *paths)
        data_path = Anchor(data_path, folder);
    }
  }
  return CheckJob(spec_);
}

absl::Status JobFile::Locate(const absl::Status& status) const {
  if (!absl::IsInvalidArgument(status)) return status;
  return absl::InvalidArgumentError(mapper_.Locate(status.message()));
}

}  // namespace lockstep
