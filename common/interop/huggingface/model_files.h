// The files of one pretrained model, on the Hub or in a folder, and what those
// who read them share.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/interop/huggingface/model_hub.h"
#include "nlohmann/json.hpp"

namespace lockstep {

// Every error's message starts with "it" or "its". A model that does not exist
// or cannot be used is InvalidArgument, and a failed download is Unavailable.
class ModelFiles {
 public:
  // Opens the model and calls `read`, which may let JSON's exceptions pass. An
  // error gets `key` and the model's name before it.
  static absl::Status Read(std::string_view key, const std::string& model,
                           const std::optional<std::string>& revision,
                           DownloadListener& listener,
                           absl::FunctionRef<absl::Status(ModelFiles&)> read);

  // The local path of a file, or nothing if the model has no such file.
  absl::StatusOr<std::optional<std::string>> PathOf(const std::string& name);
  absl::StatusOr<std::optional<std::string>> Text(const std::string& name);
  // Null if there is no such file.
  absl::StatusOr<nlohmann::json> Json(const std::string& name);
  // Its config.json, which every model must have.
  absl::StatusOr<nlohmann::json> Config();

  // Sets the name and the commit of a v1::Encoder or a v1::ResNet.
  template <typename Description>
  void Sign(Description& description) const {
    description.set_name(name_);
    if (hub_) description.set_commit(hub_->commit());
  }

 private:
  absl::Status Open(const std::string& model,
                    const std::optional<std::string>& revision,
                    DownloadListener& listener);

  std::optional<HubModel> hub_;
  std::filesystem::path folder_;
  std::string name_;
  std::string reading_;  // The file to blame for a JSON exception.
};

// Returns `otherwise` if the key is missing or null.
template <typename T>
T ValueOr(const nlohmann::json& object, const std::string& key, T otherwise) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<T>()
                                                        : std::move(otherwise);
}

// For a model that lockstep cannot build. `what` is as in "it is a decoder".
absl::Status UnsupportedModelError(std::string_view what);

}  // namespace lockstep
