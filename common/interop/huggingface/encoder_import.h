#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep::client {

struct ImportedEncoder {
  v1::Encoder settings;
  std::string file;  // See common/tensors/encoder_file.h.
};

// Turns the Hugging Face model that the job names into lockstep's own layout.
absl::StatusOr<ImportedEncoder> ImportEncoder(const v1::TextOptions& job);

}  // namespace lockstep::client
