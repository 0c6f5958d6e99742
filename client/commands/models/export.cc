// `lockstep export`: writes a model in another program's format.
#include "client/commands/models/export.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "common/base/messages.h"

namespace lockstep::client {
namespace {

absl::Status Export(const ExportOptions& options) {
  if (options.probabilities && options.format != "mlflow") {
    return BadInput(
        "--probabilities: is for --format mlflow; leave it out, since a "
        "classifier in %s always has them",
        options.format == "onnx" ? "ONNX" : options.format);
  }
  if (options.format == "onnx") return ExportOnnx(options);
  const bool mlflow = options.format == "mlflow";
  if (options.output.empty() || options.output.ends_with(".onnx")) {
    return BadInput("-o %s: %s format is a folder; name one",
                    Quoted(options.output),
                    mlflow ? "MLflow's" : "transformers'");
  }
  return mlflow ? ExportMlflow(options) : ExportTransformers(options);
}

}  // namespace

void PrintPorts(
    const Json& report, const std::vector<std::string>& kinds,
    absl::FunctionRef<std::vector<std::string>(const Json&)> cells) {
  constexpr size_t kMostShown = 30;
  Table table;
  for (const std::string& kind : kinds) {
    const Json& ports = report[kind + "s"];
    for (size_t i = 0; i < std::min(ports.size(), kMostShown); ++i) {
      std::vector<std::string>& row = table.emplace_back(cells(ports[i]));
      row.insert(row.begin(), kind);
    }
    if (ports.size() > kMostShown) {
      table.push_back({kind, absl::StrCat(ports.size() - kMostShown, " more")});
      table.back().resize(table.front().size());
    }
  }
  PrintTable(table);
}

void AddExportCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "export", "Write a model as ONNX, for MLflow or for transformers",
      Export);
  command.add_option("MODEL", options.model, "The model file")->required();
  AddOutputFlag(command, options.output,
                "The .onnx file to write, or the folder")
      ->required();
  command.add_option("--format", options.format, "What to write")
      ->check(CLI::IsMember({"onnx", "mlflow", "transformers"}))
      ->capture_default_str();
  AddPredictionColumnFlag(command, options.prediction_column);
  command.add_flag("--probabilities", options.probabilities,
                   "For MLflow, give each class's probability by default");
  AddJsonFlag(command, options.json);
  AddExamples(
      command,
      {"lockstep export houses.safetensors -o houses.onnx",
       "lockstep export houses.safetensors --format mlflow -o houses",
       "lockstep export intents.safetensors --format transformers -o intents"});
}

}  // namespace lockstep::client
