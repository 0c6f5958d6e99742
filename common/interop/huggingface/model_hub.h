// Finds the files of a model on the Hugging Face Hub, and keeps them in the
// cache that Hugging Face's own tools use. encoder_import.h reads them.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/files/private_folder.h"
#include "common/interop/huggingface/hub_settings.h"
#include "common/interop/huggingface/web_request.h"

namespace lockstep {

// One model at one revision. Whatever is cached is never requested again, so a
// branch stays at the commit that it first had. Not thread-safe, but several
// processes may share the cache.
class HubModel {
 public:
  // Makes no request yet. `listener` must outlive the result.
  static absl::StatusOr<HubModel> Open(const std::string& id,
                                       const std::string& revision,
                                       DownloadListener& listener);

  // Known once a file has been found.
  const std::string& commit() const { return commit_; }

  // Returns the file's local path, and downloads it first unless it is cached.
  // Returns nothing if the model has no such file, and an error if that cannot
  // be known. If the cache is read-only, a downloaded file lasts only as long
  // as this object.
  absl::StatusOr<std::optional<std::string>> PathOf(const std::string& name);

 private:
  // Whether the model has the file, or nothing if the cache does not say.
  std::optional<bool> IsListed(const std::string& name) const;
  WebRequest RequestFor(const std::string& name) const;
  // Asks the hub for the file's hash, which may be empty. Returns nothing if
  // the model has no such file. The first answer also sets `commit_`.
  absl::StatusOr<std::optional<std::string>> RequestHash(
      const std::string& name);
  absl::StatusOr<std::string> Download(const std::string& name,
                                       const std::string& hash);
  absl::Status DownloadError(const std::string& name,
                             const absl::Status& cause) const;

  HubSettings settings_;
  DownloadListener* listener_ = nullptr;
  std::string id_;
  std::string revision_;
  std::string commit_;
  std::filesystem::path folder_;
  // Whether any file has been found, which proves that the id is right.
  bool has_files_ = false;
  // Takes the downloads if the cache is read-only.
  std::unique_ptr<PrivateFolder> spare_folder_;
};

}  // namespace lockstep
