// The way from a job file to a checked JobSpec, and the place to start reading
// this folder. yaml_mapper.h parses the file, and job_rules.h checks the
// result.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/job/yaml_mapper.h"
#include "proto/job.pb.h"

namespace lockstep {

// A job, and where each of its keys was written. A mistake in it is
// InvalidArgument, with the file and line.
class JobFile {
 public:
  // Reads the file, applies the --set `overrides`, makes the data's paths
  // absolute and checks the result with CheckJob. Touches no data.
  static absl::StatusOr<JobFile> Load(
      const std::string& path, absl::Span<const std::string> overrides = {});

  // The same for a stored job, which has no file: new paths are relative to the
  // current folder.
  static absl::StatusOr<JobFile> Amend(const v1::JobSpec& spec,
                                       absl::Span<const std::string> overrides);

  const v1::JobSpec& spec() const { return spec_; }

  // Adds the file and line to an error that starts with a key's path.
  absl::Status Locate(const absl::Status& status) const;

 private:
  absl::Status Read(const std::string& path,
                    absl::Span<const std::string> overrides);

  v1::JobSpec spec_;
  YamlMapper mapper_;
};

}  // namespace lockstep
