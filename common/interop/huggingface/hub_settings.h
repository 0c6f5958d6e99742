// What the environment says of the model hub, read as huggingface_hub reads it.
#pragma once

#include <filesystem>
#include <string>

namespace lockstep::client {

struct HubSettings {
  static HubSettings FromEnvironment();

  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  // The variable that forbids requests, or empty.
  std::string offline_by;
};

}  // namespace lockstep::client
