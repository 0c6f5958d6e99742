// `lockstep export`: writes a model in another program's format.
#include "client/commands/models/export.h"

#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"

namespace lockstep::client {
namespace {

absl::Status Export(const ExportOptions& options) {
  return options.format == "mlflow" ? ExportMlflow(options)
                                    : ExportOnnx(options);
}

}  // namespace

void AddExportCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "export", "Write a model, with its preprocessing, as ONNX or for MLflow",
      Export);
  command.add_option("MODEL", options.model, "The model file")->required();
  AddOutputFlag(command, options.output,
                "The .onnx file to write, or MLflow's folder")
      ->required();
  command.add_option("--format", options.format, "What to write")
      ->check(CLI::IsMember({"onnx", "mlflow"}))
      ->capture_default_str();
  AddPredictionColumnFlag(command, options.prediction_column);
  command.add_flag("--probabilities", options.probabilities,
                   "For MLflow, give each class's probability by default");
  AddJsonFlag(command, options.json);
  AddExamples(command,
              {"lockstep export houses.safetensors -o houses.onnx",
               "lockstep export houses.safetensors --format mlflow -o houses"});
}

}  // namespace lockstep::client
