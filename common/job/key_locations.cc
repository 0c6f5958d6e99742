#include "common/job/key_locations.h"

#include "absl/strings/str_cat.h"

namespace lockstep {

void KeyLocations::SetInFile(const std::string& path,
                             std::string_view location) {
  prefixes_[path] = absl::StrCat(location, ": ");
}

void KeyLocations::SetByOverride(const std::string& path) {
  prefixes_[path] = "--set ";
}

void KeyLocations::ForgetBelow(const std::string& path) {
  std::erase_if(prefixes_, [&](const auto& entry) {
    return entry.first.starts_with(path + ".") ||
           entry.first.starts_with(path + "[");
  });
}

std::string KeyLocations::Locate(std::string_view message) const {
  for (std::string_view path = message.substr(0, message.find(": "));
       path.size() < message.size();) {
    if (const auto known = prefixes_.find(path); known != prefixes_.end())
      return absl::StrCat(known->second, message);
    const size_t parent = path.find_last_of(".[");
    // A file such as data.csv:3 must not pass for a key.
    if (parent == std::string_view::npos ||
        path.find_first_of(":,/ ") != std::string_view::npos)
      break;
    path = path.substr(0, parent);
  }
  return std::string(message);
}

}  // namespace lockstep
