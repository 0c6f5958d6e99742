// Reads the environment variables that configure the Hugging Face Hub, by the
// same rules as the Python package huggingface_hub, so that the two share one
// cache and one login.
#pragma once

#include <filesystem>
#include <string>

namespace lockstep {

struct HubSettings {
  static HubSettings FromEnvironment();

  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  // The name of the variable that forbids network requests, or empty if they
  // are allowed.
  std::string offline_by;
};

}  // namespace lockstep
