// `lockstep inspect`: describes one run, or one model file.
#include <filesystem>
#include <string>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/model_report.h"
#include "client/display/run_report.h"
#include "common/data/paths/locations.h"

namespace lockstep::client {
namespace {

// A missing .safetensors file counts too, so that the error is about a file.
bool NamesModelFile(const std::string& word) {
  std::error_code ignored;
  return word.ends_with(".safetensors") || HasScheme(word) ||
         std::filesystem::is_regular_file(word, ignored);
}

absl::Status Inspect(const RunOptions& options) {
  if (NamesModelFile(options.run)) {
    ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(options.run));
    PrintModel(model, options.json);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(options.run));
  options.json ? PrintRun(run, /*json=*/true) : PrintRunInFull(run);
  return absl::OkStatus();
}

}  // namespace

void AddInspectCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("inspect", "Describe a run or a model file", Inspect);
  AddRunFlags(command, options, "A run's id, a job's name or a model file");
  AddExamples(command, {"lockstep inspect run-3",
                        "lockstep inspect houses.safetensors"});
}

}  // namespace lockstep::client
