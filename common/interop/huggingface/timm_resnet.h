// Reads one of timm's ResNets. Its config.json names only the architecture, so
// the sizes come from its tensors.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/interop/huggingface/tensor_map.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Reads config.json. The result has no stem and no blocks yet. Here and below,
// errors are as in ModelFiles.
absl::StatusOr<v1::ResNet> ReadResNetSettings(ModelFiles& files);
absl::Status ReadResNetBlocks(const TorchWeights& weights, v1::ResNet& model);

// All but those of its classifier.
std::vector<MappedTensor> TensorsOf(const v1::ResNet& model);

}  // namespace lockstep
