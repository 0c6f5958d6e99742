#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// The folders and bucket prefixes under which a worker may read.
class DataRoots {
 public:
  // Allows everything.
  DataRoots() = default;
  // Allows only these, which may be none. A folder must exist.
  static absl::StatusOr<DataRoots> Only(const std::vector<std::string>& roots);

  // Follows symbolic links, as far as the path exists. It never steps up.
  bool Allow(const std::string& path) const;
  // It is the same whether or not `path` exists. `where` follows the path.
  absl::Status Refusal(const std::string& path, const std::string& where) const;
  // Whether the message holds one.
  static bool IsRefusal(std::string_view message);

 private:
  bool limited_ = false;
  std::vector<std::string> roots_;  // Resolved, and each ends in a slash.
};

}  // namespace lockstep
