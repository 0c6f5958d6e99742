#include "common/interop/mlflow/model_folder.h"

#include <utility>

#include "common/data/storage/export_folder.h"
#include "common/interop/mlflow/mlmodel.h"

namespace lockstep {
namespace {

constexpr std::string_view kRequirements =
    "mlflow>=3\n"
    "lockstep-trainer==" LOCKSTEP_VERSION "\n";

// It names no Python, since the scores do not depend on it. MLflow then takes
// the one that it runs on.
constexpr std::string_view kPythonEnvironment =
    "build_dependencies:\n"
    "  - pip\n"
    "dependencies:\n"
    "  - -r requirements.txt\n";

constexpr std::string_view kCondaEnvironment =
    "name: mlflow-env\n"
    "channels:\n"
    "  - conda-forge\n"
    "dependencies:\n"
    "  - python>=3.11\n"
    "  - pip\n"
    "  - pip:\n"
    "      - mlflow>=3\n"
    "      - lockstep-trainer==" LOCKSTEP_VERSION "\n";

}  // namespace

absl::Status WriteMlflowFolder(std::string folder, std::string_view model_file,
                               const v1::ModelInfo& info,
                               const MlflowSignature& signature,
                               const std::string& prediction_column) {
  return WriteExportFolder(
      std::move(folder),
      {{kMlflowModelFile, absl::MakeCordFromExternal(model_file, [] {})},
       {"requirements.txt", absl::Cord(kRequirements)},
       {kMlflowPythonFile, absl::Cord(kPythonEnvironment)},
       {kMlflowCondaFile, absl::Cord(kCondaEnvironment)},
       {"MLmodel",
        absl::Cord(MlmodelText(info, signature, prediction_column))}},
      IsOwnMlmodel);
}

}  // namespace lockstep
