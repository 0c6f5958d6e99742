#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/interop/huggingface/hub_settings.h"
#include "common/interop/huggingface/web_request.h"
#include "common/os/files.h"

namespace lockstep::client {

// The files of one Hugging Face model, in the cache that its own tools use.
// What the cache has is never asked for again, so a revision stays at its
// commit.
class HubModel {
 public:
  static absl::StatusOr<HubModel> Open(const std::string& id,
                                       const std::string& revision);

  // Known once a file has been found.
  const std::string& commit() const { return commit_; }
  // Downloads the file unless it is cached. Nothing if the model has none, and
  // an error if that cannot be known. If the cache is read-only, a download
  // lasts only as long as this object.
  absl::StatusOr<std::optional<std::string>> PathOf(const std::string& name);

 private:
  // Whether the model has the file, if the cache tells.
  std::optional<bool> IsListed(const std::string& name) const;
  WebRequest RequestFor(const std::string& name) const;
  // Returns the file's hash, which may be empty, or nothing if the model has no
  // such file. Settles the commit.
  absl::StatusOr<std::optional<std::string>> Ask(const std::string& name);
  absl::StatusOr<std::string> Download(const std::string& name,
                                       const std::string& hash);
  absl::Status DownloadError(const std::string& name,
                             const absl::Status& cause) const;

  HubSettings settings_;
  std::string id_;
  std::string revision_;
  std::string commit_;
  std::filesystem::path folder_;
  bool has_files_ = false;  // Whether one has been found, so the id is right.
  std::unique_ptr<PrivateFolder> spare_folder_;
};

}  // namespace lockstep::client
