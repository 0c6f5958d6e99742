#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/web_request.h"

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
  // Downloads the file unless it is cached. Nothing if the model has none.
  absl::StatusOr<std::optional<std::string>> PathOf(const std::string& name);

 private:
  // Returns whether the model has the file.
  absl::StatusOr<bool> Ask(const std::string& name, WebRequest request) const;
  absl::Status FindCommit(const std::string& name);
  absl::StatusOr<bool> Download(const std::string& name);

  std::string id_;
  std::string revision_;
  std::string commit_;
  std::filesystem::path folder_;
};

}  // namespace lockstep::client
