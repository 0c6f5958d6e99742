// Writes a model as another program's folder, without harm to files that the
// user keeps there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace lockstep {

struct FolderFile {
  std::string name;
  absl::Cord contents;
};

// `folder` is local or a URL. It may be new or empty, or hold an earlier
// export, which is replaced. Any other is InvalidArgument, and stays as it is.
// The last of the `files` is the one that the other program looks for, so it
// takes no new folder before that is whole. `is_own` says whether such a file
// comes from an export.
absl::Status WriteExportFolder(
    std::string folder, const std::vector<FolderFile>& files,
    absl::FunctionRef<bool(std::string_view)> is_own);

}  // namespace lockstep
