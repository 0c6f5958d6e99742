#include "common/interop/mlflow/model_folder.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/file_tree.h"
#include "common/interop/mlflow/mlmodel.h"

namespace lockstep {
namespace {

constexpr char kMlmodelFile[] = "MLmodel";
constexpr int64_t kMaxMlmodelBytes = int64_t{256} << 20;

constexpr std::string_view kRequirements =
    "mlflow>=3\n"
    "lockstep-trainer==" LOCKSTEP_VERSION "\n";

// It names no Python, since the scores do not depend on it. MLflow then takes
// the one that it runs on.
constexpr std::string_view kPythonEnvironment =
    "build_dependencies:\n"
    "  - pip\n"
    "dependencies:\n"
    "  - -r requirements.txt\n";

constexpr std::string_view kCondaEnvironment =
    "name: mlflow-env\n"
    "channels:\n"
    "  - conda-forge\n"
    "dependencies:\n"
    "  - python>=3.11\n"
    "  - pip\n"
    "  - pip:\n"
    "      - mlflow>=3\n"
    "      - lockstep-trainer==" LOCKSTEP_VERSION "\n";

struct FolderFile {
  std::string name;
  std::string_view contents;
};

// The names in the folder, which it makes if it is missing on a disk.
absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder) {
  std::error_code error;
  if (!HasScheme(folder)) std::filesystem::create_directories(folder, error);
  if (error) {
    return BadInput(
        "cannot use %s as a folder: %s; name a new folder in a place that you "
        "may write to",
        folder, error.message());
  }
  ABSL_ASSIGN_OR_RETURN(const auto entries, FileTree().Children(folder));
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &FileEntry::name);
  return names;
}

// Passes if all that the folder holds comes from an export. Without MLmodel,
// that is an interrupted export of the same model.
absl::Status CheckMayWrite(const std::string& folder,
                           const std::vector<FolderFile>& files) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> names, NamesIn(folder));
  std::ranges::sort(names);
  const auto read = [&](const std::string& name, int64_t max_bytes) {
    return ReadAnywhere(absl::StrCat(folder, "/", name), max_bytes);
  };
  const bool is_export =
      std::ranges::count(names, kMlmodelFile) > 0 &&
      IsOwnMlmodel(read(kMlmodelFile, kMaxMlmodelBytes).value_or(""));
  for (const std::string& name : names) {
    const auto own = std::ranges::find(files, name, &FolderFile::name);
    if (own != files.end() &&
        (is_export ||
         read(name, std::ssize(own->contents)).value_or("") == own->contents)) {
      continue;
    }
    return BadInput(
        "%s holds %s, which is not from an export of lockstep's; name a new or "
        "empty folder",
        folder, Quoted(name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteMlflowFolder(std::string folder, std::string_view model_file,
                               const v1::ModelInfo& info,
                               const MlflowSignature& signature,
                               const std::string& prediction_column) {
  ABSL_RETURN_IF_ERROR(CheckLocation(folder));
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  const std::string mlmodel = MlmodelText(info, signature, prediction_column);
  const std::vector<FolderFile> files = {
      {kMlflowModelFile, model_file},
      {"requirements.txt", kRequirements},
      {kMlflowPythonFile, kPythonEnvironment},
      {kMlflowCondaFile, kCondaEnvironment},
      {kMlmodelFile, mlmodel}};
  ABSL_RETURN_IF_ERROR(CheckMayWrite(folder, files));
  for (const FolderFile& file : files) {
    ABSL_RETURN_IF_ERROR(
        WriteAnywhere(absl::StrCat(folder, "/", file.name), file.contents));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
