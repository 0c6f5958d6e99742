// Turns what the user named, a job file or a checkpoint, into the request that
// starts a run. `train`, `submit` and `check` all begin here.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "common/base/shared_span.h"
#include "common/job/job_file.h"
#include "proto/client.pb.h"

namespace lockstep::client {

struct SubmissionOptions {
  // The job's YAML file. It may be empty if there is a checkpoint.
  std::string job;
  // A checkpoint to go on from, or empty.
  std::string resume_from;
  // Changes to the job, each as KEY.PATH=VALUE.
  std::vector<std::string> overrides;
  // Whether the data files go to the coordinator too.
  bool upload = false;
  // Whether a Delta table that cannot be pinned is no error yet, since an
  // earlier run may have a version of it.
  bool may_resume = false;
};

// A job and what it starts from, checked and ready to send.
struct Submission {
  JobFile job;
  v1::SubmitRequest request;
  // The checkpoint or model to start from, as it is sent, or empty.
  absl::Cord file;
  // Under init_from, the file that the job names.
  SharedBytes initial_model;
  // The bytes of the pretrained text encoder, or empty.
  std::string encoder;
  // The files that the job reads, as far as this machine can see them. No
  // output may overwrite one.
  std::vector<std::string> inputs;
  // Under `may_resume`, why no new run can start.
  absl::Status pinned;
};

// Reads the job and the files that it starts from, and downloads its text
// encoder if necessary. A mistake in any of them is InvalidArgument.
absl::StatusOr<Submission> PrepareSubmission(const SubmissionOptions& options);

}  // namespace lockstep::client
