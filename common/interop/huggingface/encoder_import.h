// Converts a pretrained text model, from the Hugging Face Hub or from a folder,
// into the encoder file that lockstep's workers run. The client does this once,
// when it submits a job, so that workers need no access to the hub.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/interop/huggingface/download_listener.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct ImportedEncoder {
  v1::Encoder settings;
  std::string file;  // See common/tensors/encoder_file.h.
};

// Imports the model that `job` names, and downloads it if necessary. A model
// that does not exist or cannot be run is InvalidArgument, and a failed
// download is Unavailable.
absl::StatusOr<ImportedEncoder> ImportEncoder(const v1::TextOptions& job,
                                              DownloadListener& listener);

}  // namespace lockstep
