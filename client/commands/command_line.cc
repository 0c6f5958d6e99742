#include "client/commands/command_line.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/commands/command_set.h"
#include "client/remote/error_kind.h"
#include "common/base/messages.h"
#include "common/data/storage/any_path.h"

// Every command, in the order in which --help lists them. Each entry names the
// function that the command's own file defines.
#define LOCKSTEP_FOR_EACH_COMMAND(X) \
  X(AddTrainCommand)                 \
  X(AddCheckCommand)                 \
  X(AddSubmitCommand)                \
  X(AddClusterCommand)               \
  X(AddPredictCommand)               \
  X(AddEvaluateCommand)              \
  X(AddExportCommand)                \
  X(AddRunsCommand)                  \
  X(AddWorkersCommand)               \
  X(AddInspectCommand)               \
  X(AddWatchCommand)                 \
  X(AddPauseCommand)                 \
  X(AddCancelCommand)                \
  X(AddDeleteCommand)                \
  X(AddResumeCommand)                \
  X(AddFetchCommand)                 \
  X(AddBackupCommand)                \
  X(AddRebuildCommand)               \
  X(AddInitClusterCommand)           \
  X(AddCompletionCommand)

namespace lockstep::client {

#define LOCKSTEP_DECLARE(function) void function(CommandSet& commands);
LOCKSTEP_FOR_EACH_COMMAND(LOCKSTEP_DECLARE)
#undef LOCKSTEP_DECLARE

namespace {

void AddAllCommands(CommandSet& commands) {
#define LOCKSTEP_CALL(function) function(commands);
  LOCKSTEP_FOR_EACH_COMMAND(LOCKSTEP_CALL)
#undef LOCKSTEP_CALL
}

// CLI11 would only call a misspelled command an unexpected argument.
absl::Status CheckCommandName(const CLI::App& program,
                              const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : program.get_subcommands(nullptr))
    names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0)
    return absl::OkStatus();
  return BadInput("there is no command %s; %s`lockstep --help` lists them",
                  Quoted(word), Suggestion(word, names));
}

void PrintErrorKindIfAsked(const absl::Status& status) {
  const char* const asked = std::getenv("LOCKSTEP_JSON_ERRORS");
  if (!asked || std::string_view(asked) != "1") return;
  if (const auto kind = ErrorKindName(status))
    std::cerr << absl::StrFormat("{\"error_kind\":\"%s\"}\n", *kind);
}

}  // namespace

int RunCommandLine(int argc, char** argv) {
  CLI::App program(
      "Trains neural networks on your own files, with the same bits on "
      "any cluster.",
      "lockstep");
  program.require_subcommand(0, 1);
  CommandSet commands(program);
  AddAllCommands(commands);
  AddExamples(program,
              {"lockstep train houses.yaml",
               "lockstep predict houses.safetensors new.csv -o prices.csv",
               "lockstep train --help"});

  if (argc > 1) {
    const absl::Status named = CheckCommandName(program, argv[1]);
    if (!named.ok()) return ExitCode(named);
  }
  if (const auto code = StartProgram(program, argc, argv)) return *code;
  if (!commands.chosen()) {
    std::cerr << program.help();
    return 2;
  }

  absl::Status status = commands.chosen()();
  CloseStores();
  if (status.ok() && !std::cout.flush())
    status = absl::InternalError("cannot write to standard output");
  PrintErrorKindIfAsked(status);
  return ExitCode(status);
}

}  // namespace lockstep::client
