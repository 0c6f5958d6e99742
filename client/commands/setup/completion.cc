// `lockstep completion`: prints a script that completes commands, their flags
// and otherwise file names. The script is made from the declared flags, so a
// new command needs no change here.
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/commands/command_set.h"

namespace lockstep::client {
namespace {

struct CompletionOptions {
  const CLI::App* program = nullptr;
  std::string shell;
};

std::vector<std::string> OptionsOf(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames())
      names.push_back("--" + name);
  }
  return names;
}

std::string ForBash(const CLI::App& app) {
  std::vector<std::string> first = OptionsOf(app);
  std::string cases;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    first.push_back(command->get_name());
    absl::StrAppendFormat(&cases, "      %s) choices='%s' ;;\n",
                          command->get_name(),
                          absl::StrJoin(OptionsOf(*command), " "));
  }
  return absl::StrFormat(R"sh(_lockstep() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices='%s'
  elif [[ $word == -* ]]; then
    case ${COMP_WORDS[1]} in
%s    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _lockstep lockstep
)sh",
                         absl::StrJoin(first, " "), cases);
}

std::string ForFish(const CLI::App& app) {
  const auto quoted = [](const std::string& text) {
    return absl::StrCat(
        "'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
  };
  std::string script;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    absl::StrAppendFormat(
        &script,
        "complete -c lockstep -f -n __fish_use_subcommand -a %s -d %s\n",
        command->get_name(), quoted(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        absl::StrAppendFormat(&script,
                              "complete -c lockstep -n "
                              "'__fish_seen_subcommand_from %s' -l %s -d %s\n",
                              command->get_name(), name,
                              quoted(option->get_description()));
      }
    }
  }
  return script;
}

absl::Status PrintCompletion(const CompletionOptions& options) {
  // Zsh can run bash's script.
  if (options.shell == "zsh")
    std::cout << "autoload -U +X bashcompinit && bashcompinit\n";
  std::cout << (options.shell == "fish" ? ForFish(*options.program)
                                        : ForBash(*options.program));
  return absl::OkStatus();
}

}  // namespace

void AddCompletionCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "completion", "Print a script that completes commands in a shell",
      PrintCompletion);
  options.program = command.get_parent();
  command.add_option("SHELL", options.shell)
      ->check(CLI::IsMember({"bash", "zsh", "fish"}))
      ->required();
  AddExamples(command, {"source <(lockstep completion bash)"});
}

}  // namespace lockstep::client
