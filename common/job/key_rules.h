// Checks each key of a job by itself: its bounds, its length, and whether it is
// required. The limits are annotations on the fields of proto/job.proto.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace lockstep {

// Enforces the annotations of proto/rules.proto on `message`, which lies at
// `path`, and on everything below it. It also refuses an empty oneof and an
// unknown field. Errors have the form that key_names.h describes.
absl::Status CheckKeyRules(const google::protobuf::Message& message,
                           const std::string& path = "");

}  // namespace lockstep
