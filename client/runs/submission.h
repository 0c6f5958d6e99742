#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/commands/commands.h"
#include "common/job/job_file.h"
#include "proto/client.pb.h"

namespace lockstep::client {

// A job and what it starts from, checked and ready to send.
struct Submission {
  JobFile job;
  v1::SubmitRequest request;
  std::string file;     // The bytes of the checkpoint or model, or empty.
  std::string encoder;  // The encoder's file, or empty.
  // The files that an output must not replace, as far as this machine sees
  // them.
  std::vector<std::string> inputs;
};

// From JOB, --set, --resume-from and --upload.
absl::StatusOr<Submission> PrepareSubmission(const Arguments& arguments);

}  // namespace lockstep::client
