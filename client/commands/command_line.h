// The entry point of `lockstep`: parses the command line, runs the chosen
// command and reports how it ended. command_line.cc lists the commands.
#pragma once

namespace lockstep::client {

// Returns the exit code: 0, 2 for bad input, or 1 for any other failure.
//
// A failure ends stderr with "error: MESSAGE". A calling program should not
// have to understand that English. So if it sets $LOCKSTEP_JSON_ERRORS to 1, a
// failure that has an ErrorKind is preceded by a line such as
//
//   {"error_kind":"folder_in_use"}
int RunCommandLine(int argc, char** argv);

}  // namespace lockstep::client
