// What the main functions of the three programs share: logging, common flags,
// and how a status becomes an exit code.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace lockstep {

// Sets up logging and parses the command line. Returns an exit code if that is
// all there is to do, as after --help or a usage error.
std::optional<int> StartProgram(CLI::App& app, int argc, char** argv);

// Adds --parent, by which `lockstep train` ties a daemon's life to its own.
void AddParentOption(CLI::App& app);

// Adds --reduce, which `lockstep train` passes on to its coordinator.
void AddReduceOption(CLI::App& app, std::string& choice);

// Adds --mirror, which a local cluster passes on to its coordinator.
void AddMirrorOption(CLI::App& app, std::string& uri);

// Adds --credentials, whose default is $LOCKSTEP_CREDENTIALS. An empty one
// means none.
void AddCredentialsOption(CLI::App& app, std::string& folder);

// Sets the umask, so that other users cannot open the daemon's files and Unix
// sockets.
void MakeNewFilesPrivate();

// Call it before logging a secret: if stderr is a file, others lose their
// rights to it.
void MakeLogPrivate();

// Ends the --help of `app` with these command lines.
void AddExamples(CLI::App& app, std::initializer_list<std::string_view> lines);

// Prints any error on stderr. Returns 0 for OK, 2 for bad input and 1 for any
// other failure.
int ExitCode(const absl::Status& status);

// Ends the process without the libraries' destructors. gRPC's threads outlive
// main, and OpenSSL's destructor frees what they still use.
[[noreturn]] void EndProgram(int code);

}  // namespace lockstep
