// Checks the file that a command is asked to write. Commands call these first,
// so that a bad name fails at once and not after hours of training.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace lockstep::client {

// Fails if `path` cannot be written, or if writing it would destroy one of the
// `inputs`. It leaves no file behind.
absl::Status CheckOutputPath(const std::string& path,
                             absl::Span<const std::string> inputs = {});

// The same for a model file. It also refuses a name such as data.csv, which is
// surely a mistake.
absl::Status CheckModelPath(const std::string& path,
                            absl::Span<const std::string> inputs = {});

}  // namespace lockstep::client
