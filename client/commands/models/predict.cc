// `lockstep predict`: writes a prediction for each row of some files.
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/output_path.h"
#include "client/commands/shared_flags.h"
#include "client/scoring/predictions.h"
#include "common/base/messages.h"
#include "common/data/storage/any_path.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

struct PredictOptions {
  ScoringOptions scoring;
  PredictionOptions table;
};

absl::Status WriteToStdout(std::string_view bytes) {
  return std::cout << bytes
             ? absl::OkStatus()
             : absl::InternalError("cannot write to standard output");
}

absl::Status Predict(const PredictOptions& options) {
  const ScoringOptions& scoring = options.scoring;
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(scoring.model, Verify::kOnUse));
  ABSL_ASSIGN_OR_RETURN(
      const auto overrides,
      TakeImageOverrides(scoring.overrides, *model.info.mutable_encoding()));
  ABSL_ASSIGN_OR_RETURN(const auto inputs,
                        InputFiles::Open(model.info, scoring.data, overrides));
  PredictorPool pool(model, scoring.threads);
  const std::string& path = options.table.output;
  if (path.empty()) {
    return WritePredictions(options.table, *inputs, pool, WriteToStdout)
        .status();
  }

  std::vector<std::string> read = {scoring.model};
  for (const v1::DataFile& file : inputs->files()) read.push_back(file.path());
  ABSL_RETURN_IF_ERROR(CheckOutputPath(path, read));
  ABSL_ASSIGN_OR_RETURN(const auto output, CreateAnywhere(path));
  const auto append = [&](std::string_view bytes) {
    return output->Append(bytes);
  };
  ABSL_ASSIGN_OR_RETURN(const int64_t rows,
                        WritePredictions(options.table, *inputs, pool, append));
  ABSL_RETURN_IF_ERROR(output->Commit());
  std::cerr << "wrote " << Counted(rows, "prediction") << " to " << path
            << '\n';
  return absl::OkStatus();
}

}  // namespace

void AddPredictCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "predict", "Write the input's columns and a prediction for each row",
      Predict);
  PredictionOptions& table = options.table;
  AddScoringFlags(command, options.scoring);
  AddOutputFlag(command, table.output,
                "A CSV or .parquet file (default: CSV on stdout)");
  AddPredictionColumnFlag(command, table.prediction_column);
  command
      .add_option("--keep", table.keep,
                  "The input columns to carry over (default: all)")
      ->type_name("COLUMN,...")
      ->allow_extra_args(false);
  command
      .add_flag("--keep-none", table.keep_none, "Carry over no input column")
      ->excludes("--keep");
  command.add_flag("--encoded", table.encoded,
                   "Add a Parquet column with each row as the network gets it");
  command.add_flag("--probabilities", table.probabilities,
                   "Add a column for each class's probability");
  command
      .add_flag("--forecast", table.forecast,
                "Write the values after each time series' last row instead")
      ->excludes("--keep")
      ->excludes("--encoded");
  command
      .add_option("--layer", table.layer,
                  "Write this layer's values instead, from the inputs it needs")
      ->check([](const std::string& given) {
        return given.empty() ? "is empty; give a name" : "";
      })
      ->type_name("NAME")
      ->excludes("--encoded")
      ->excludes("--probabilities")
      ->excludes("--forecast");
  command.add_flag(
      "--verbatim", table.verbatim,
      "Put no ' before text that looks like a spreadsheet formula");
  AddExamples(command, {"lockstep predict houses.safetensors new.csv --keep id "
                        "-o prices.parquet",
                        "lockstep predict towers.safetensors films.csv --layer "
                        "film_vector -o vectors.parquet"});
}

}  // namespace lockstep::client
