#include <filesystem>

#include "absl/status/status_macros.h"
#include "client/commands.h"
#include "client/connection.h"
#include "client/follow.h"
#include "client/model_report.h"
#include "client/run_report.h"

namespace lockstep::client {

absl::Status ListRuns(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, connection.client.List());
  PrintRuns(list, arguments.json);
  return absl::OkStatus();
}

absl::Status ListWorkers(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::WorkerList list,
                        connection.client.ListWorkers());
  PrintWorkers(list, arguments.json);
  return absl::OkStatus();
}

absl::Status Inspect(const Arguments& arguments) {
  if (std::error_code ignored;
      arguments.run.ends_with(".safetensors") ||
      std::filesystem::is_regular_file(arguments.run, ignored)) {
    ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments.run));
    PrintModel(model, arguments.json);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(arguments.run));
  arguments.json ? PrintRun(run, /*json=*/true) : PrintRunInFull(run);
  return absl::OkStatus();
}

absl::Status Watch(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        Follow(connection.client, arguments.run));
  return Conclude(connection.client, run, "", arguments.json);
}

absl::Status Cancel(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Cancel(arguments.run));
  PrintRun(run, arguments.json);
  return absl::OkStatus();
}

absl::Status Fetch(const Arguments& arguments) {
  ABSL_RETURN_IF_ERROR(CheckOutputPath(arguments.output));
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(arguments.run));
  ABSL_RETURN_IF_ERROR(
      SaveModel(connection.client, run.id(), arguments.output));
  PrintRun(run, arguments.json, arguments.output);
  return absl::OkStatus();
}

}  // namespace lockstep::client
