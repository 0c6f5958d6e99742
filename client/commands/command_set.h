// How a command joins the `lockstep` program. Each command is one file, with a
// struct of its options, a function that runs it, and a function that declares
// its flags. admin/delete.cc is a short example, and command_line.cc has the
// list of them all.
//
// A command prints its results on stdout and its progress on stderr. It returns
// its error without printing it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "common/os/program.h"

namespace lockstep::client {

// The subcommands of one program, and which of them the user chose.
class CommandSet {
 public:
  // Both live as long as the program's CLI::App.
  template <typename Options>
  struct Added {
    CLI::App& command;
    Options& options;
  };

  // `program` must not parse anything once this object has gone.
  explicit CommandSet(CLI::App& program) : program_(program) {}

  // Adds a command that calls `run`. The caller then declares its flags, and
  // binds each to a field of the options.
  template <typename Options>
  Added<Options> Add(const std::string& name, const std::string& summary,
                     absl::Status (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    return {Add(name, summary, [run, options] { return run(*options); }),
            *options};
  }

  // After parsing, this runs the chosen command. It is empty if there is none.
  const std::function<absl::Status()>& chosen() const { return chosen_; }

 private:
  CLI::App& Add(const std::string& name, const std::string& summary,
                std::function<absl::Status()> run) {
    CLI::App& command = *program_.add_subcommand(name, summary);
    command.callback([this, run = std::move(run)] { chosen_ = run; });
    return command;
  }

  CLI::App& program_;
  std::function<absl::Status()> chosen_;
};

}  // namespace lockstep::client
