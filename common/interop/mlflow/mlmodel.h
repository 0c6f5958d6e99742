// The text of MLmodel, the YAML file in which MLflow finds a model's signature
// and its loader. Its flavor `lockstep` has what that loader needs besides.
#pragma once

#include <string>
#include <string_view>

#include "common/interop/mlflow/signature.h"
#include "proto/model.pb.h"

namespace lockstep {

// The files that MLmodel names, in its own folder.
inline constexpr char kMlflowModelFile[] = "model.safetensors";
inline constexpr char kMlflowCondaFile[] = "conda.yaml";
inline constexpr char kMlflowPythonFile[] = "python_env.yaml";

// The result is ASCII, and the same for the same arguments.
std::string MlmodelText(const v1::ModelInfo& info,
                        const MlflowSignature& signature,
                        const std::string& prediction_column);

// Whether `text` is the MLmodel of a lockstep model.
bool IsOwnMlmodel(std::string_view text);

}  // namespace lockstep
