// Writes a model as MLflow's folder: the model file as it is, the files that
// describe its environment, and MLmodel. The Python module lockstep.mlflow
// loads it. docs/mlflow.md lists the files.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/interop/mlflow/signature.h"
#include "proto/model.pb.h"

namespace lockstep {

// `folder` is as in WriteExportFolder().
absl::Status WriteMlflowFolder(std::string folder, std::string_view model_file,
                               const v1::ModelInfo& info,
                               const MlflowSignature& signature,
                               const std::string& prediction_column);

}  // namespace lockstep
