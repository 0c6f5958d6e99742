// `lockstep export --format mlflow`: writes a model as MLflow's folder, and
// lists its signature. common/interop/mlflow has the format.
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands/models/export.h"
#include "client/display/output.h"
#include "common/formats/model_file.h"
#include "common/interop/mlflow/model_folder.h"

namespace lockstep::client {
namespace {

Json SignatureJson(const std::string& folder,
                   const MlflowSignature& signature) {
  Json report = {{"model", folder},
                 {"inputs", Json::array()},
                 {"outputs", Json::array()},
                 {"params", Json::array()}};
  for (const MlflowInput& input : signature.inputs)
    report["inputs"].push_back({{"name", input.name}, {"type", input.type}});
  for (const MlflowOutput& output : signature.outputs) {
    report["outputs"].push_back(
        {{"name", output.name},
         {"type", output.width > 0 ? "array of " + output.type : output.type}});
  }
  for (const MlflowParam& param : signature.params) {
    report["params"].push_back({{"name", param.name},
                                {"type", "boolean"},
                                {"default", param.default_value}});
  }
  return report;
}

std::vector<std::string> SignatureCells(const Json& entry) {
  return {entry["name"], entry["type"]};
}

}  // namespace

absl::Status ExportMlflow(const ExportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(options.model));
  ABSL_ASSIGN_OR_RETURN(
      const MlflowSignature signature,
      MlflowSignatureOf(model.info, {.name = options.prediction_column,
                                     .probabilities = options.probabilities}));
  ABSL_RETURN_IF_ERROR(WriteMlflowFolder(options.output,
                                         ViewOf(model.file.bytes), model.info,
                                         signature, options.prediction_column));
  const Json report = SignatureJson(options.output, signature);
  options.json
      ? PrintJson(report)
      : PrintPorts(report, {"input", "output", "param"}, SignatureCells);
  std::cerr << "wrote " << options.output << '\n';
  return absl::OkStatus();
}

}  // namespace lockstep::client
