#pragma once

#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace lockstep::client {

// Completes the commands, their options and otherwise file names, in bash, zsh
// or fish.
std::string CompletionScript(const CLI::App& app, const std::string& shell);

}  // namespace lockstep::client
