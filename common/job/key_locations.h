// Remembers where each key of a job was written, so that an error about it can
// start with its file and line.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace lockstep {

// Keys are named by their paths, as in key_names.h.
class KeyLocations {
 public:
  // `location` is a file's name, or FILE:LINE.
  void SetInFile(const std::string& path, std::string_view location);
  // Records that the key came from a --set on the command line.
  void SetByOverride(const std::string& path);
  // Forgets every key below `path`, whose value is about to be replaced.
  void ForgetBelow(const std::string& path);

  // If `message` starts with the path of a key, puts the location of that key,
  // or of its nearest known parent, before it. Returns any other as it is.
  std::string Locate(std::string_view message) const;

 private:
  // What to put before a message, by the key's path.
  std::map<std::string, std::string, std::less<>> prefixes_;
};

}  // namespace lockstep
