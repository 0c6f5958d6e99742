#include "common/os/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "common/os/process.h"
#include "glog/logging.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace lockstep {

std::optional<int> StartProgram(CLI::App& app, int argc, char** argv) {
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  // gRPC logs through Abseil, which then shows only errors.
  absl::InitializeLog();
  app.set_version_flag("--version", LOCKSTEP_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return std::nullopt;
}

void AddParentOption(CLI::App& app) {
  app.add_option_function<int>(
         "--parent", [](int parent) { EndWithParent(parent, SIGKILL); },
         "End as soon as this parent process does")
      ->type_name("PID");
}

void AddReduceOption(CLI::App& app, std::string& choice) {
  app.add_option("--reduce", choice,
                 "Who adds up gradients; `auto` leaves that to the workers if "
                 "they can reach each other")
      ->check(CLI::IsMember({"auto", "coordinator", "workers"}))
      ->capture_default_str();
}

void AddMirrorOption(CLI::App& app, std::string& uri) {
  app.add_option("--mirror", uri,
                 "Copy the runs to this folder or store, from which an empty "
                 "state folder gets them back")
      ->type_name("URI");
}

void AddCredentialsOption(CLI::App& app, std::string& folder) {
  if (const char* const variable = std::getenv("LOCKSTEP_CREDENTIALS"))
    folder = variable;
  app.add_option("--credentials", folder,
                 "A folder from `lockstep init-cluster` (default: "
                 "$LOCKSTEP_CREDENTIALS)")
      ->type_name("DIR");
}

void MakeNewFilesPrivate() { umask(077); }

void MakeLogPrivate() {
  if (struct stat log = {};
      fstat(STDERR_FILENO, &log) == 0 && S_ISREG(log.st_mode))
    fchmod(STDERR_FILENO, log.st_mode & S_IRWXU);
}

void AddExamples(CLI::App& app, std::initializer_list<std::string_view> lines) {
  std::string text = "EXAMPLES:";
  for (const std::string_view line : lines) (text += "\n  ") += line;
  app.footer(text);
  app.get_formatter()->enable_footer_formatting(false);
}

int ExitCode(const absl::Status& status) {
  if (status.ok()) return 0;
  // In one write, so that no other thread's log line can split it.
  std::cerr << absl::StrCat("error: ", status.message(), "\n");
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ? 2 : 1;
}

void EndProgram(int code) {
  std::cout.flush();
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  std::_Exit(code);
}

}  // namespace lockstep
