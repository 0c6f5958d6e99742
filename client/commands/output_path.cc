#include "client/commands/output_path.h"

#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/storage.h"

namespace lockstep::client {

absl::Status CheckOutputPath(const std::string& path,
                             absl::Span<const std::string> inputs) {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (path == input || std::filesystem::equivalent(path, input, ignored)) {
      return BadInput("writing %s would destroy an input; name another file",
                      path);
    }
  }
  // Opening a pipe only to close it would end its reader.
  if (std::filesystem::is_fifo(path, ignored)) return absl::OkStatus();
  absl::Status created = CreateAnywhere(path).status();
  if (created.ok() || HasScheme(path)) return created;
  return BadInput(
      "%s; name a file in a folder that exists and that you may write to",
      created.message());
}

absl::Status CheckModelPath(const std::string& path,
                            absl::Span<const std::string> inputs) {
  ABSL_RETURN_IF_ERROR(CheckOutputPath(path, inputs));
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  for (const char* other : {".csv", ".tsv", ".parquet", ".gz", ".yaml", ".yml",
                            ".onnx", ".keras", ".h5"}) {
    if (extension == other) {
      return BadInput("a model is no %s file; end the name %s in .safetensors",
                      other, path);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::client
