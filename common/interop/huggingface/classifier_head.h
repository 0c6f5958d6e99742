// Finds out whether a model is a pretrained network under one of the heads that
// transformers has for it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

struct ClassifierHead {
  enum Task { kOneLabel, kSeveralLabels, kTags, kNumbers };

  // One of these two is set. They point into the model.
  const v1::TextEncoding* text = nullptr;
  const v1::Image* image = nullptr;
  // What the names of lockstep's tensors start with. Only a classifier of whole
  // texts has a `pooler`.
  std::string network;
  std::string pooler;

  Task task = kOneLabel;
  std::vector<std::string> labels;
  // The last layer, as [inputs, labels] and [labels]. It gives a logit for each
  // label, or numbers in their own units.
  std::vector<float> kernel;
  std::vector<float> bias;
};

// For any other model it returns InvalidArgument, with what to change.
absl::StatusOr<ClassifierHead> ClassifierHeadOf(const Model& model);

// The values of one of the model's tensors. Empty if it has none of that name.
absl::Span<const float> WeightValues(const Model& model,
                                     const std::string& name);

}  // namespace lockstep
