// Reads the models of a job's `pretrained` layers, from the Hugging Face Hub or
// from folders. The client does this once, when it submits the job, so that
// workers need no access to the hub.
#pragma once

#include "absl/status/statusor.h"
#include "common/interop/huggingface/download_listener.h"
#include "common/tensors/safetensors.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct ImportedLayers {
  v1::ModelStart start;
  // The layers' first weights, under the names that they have in the model.
  Safetensors weights;
};

// The job must have passed CheckJob(). A model that does not exist or cannot be
// built is InvalidArgument, and a failed download is Unavailable.
absl::StatusOr<ImportedLayers> ImportPretrainedLayers(
    const v1::JobSpec& job, DownloadListener& listener);

}  // namespace lockstep
