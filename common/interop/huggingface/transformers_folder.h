// Writes a fine-tuned classifier as the folder that transformers loads. An
// image model is in timm's layout, which transformers reads through timm.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

struct TransformersFolder {
  std::string task;  // As `pipeline` names it.
  std::string architecture;
  std::vector<std::string> files;
};

// `folder` is as in WriteExportFolder(). It fails as ClassifierHeadOf() does.
absl::StatusOr<TransformersFolder> WriteTransformersFolder(
    const Model& model, const std::string& folder);

}  // namespace lockstep
