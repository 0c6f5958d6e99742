// The `lockstep` program. Its commands are in commands/.
#include "client/commands/command_line.h"
#include "common/os/program.h"

int main(int argc, char** argv) {
  lockstep::EndProgram(lockstep::client::RunCommandLine(argc, argv));
}
