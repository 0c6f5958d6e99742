// The check behind a worker's --data-root. A job names its own data files, so
// without it anyone who may submit a job could read all that the worker can.
// Storage applies it to every path that it lists or opens.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// The folders and bucket prefixes under which a worker may read. Thread-safe.
class DataRoots {
 public:
  // Allows every path.
  DataRoots() = default;
  // Allows only the paths under `roots`, which may be empty. A local root that
  // is not an existing folder is InvalidArgument.
  static absl::StatusOr<DataRoots> Only(const std::vector<std::string>& roots);

  // Follows symbolic links, as far as the path exists. A path with a ".." in
  // it, or a wildcard that could match one, is never allowed.
  bool Allow(const std::string& path) const;

  // The InvalidArgument error for a path that is not allowed. It is the same
  // whether or not the path exists. `where`, such as " on worker w1", follows
  // the path in the message.
  absl::Status Refusal(const std::string& path, const std::string& where) const;

  // Whether `status` came from Refusal(). Other bad input fails a run, but
  // after a refusal the run goes on with the workers that have other roots.
  //
  // The mark is a status payload. Code that adds to the message must keep it,
  // as absl::StatusBuilder does.
  static bool IsRefusal(const absl::Status& status);

 private:
  bool limited_ = false;
  std::vector<std::string> roots_;  // Resolved, and each ends in a slash.
};

}  // namespace lockstep
