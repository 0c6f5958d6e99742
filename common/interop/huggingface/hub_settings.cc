#include "common/interop/huggingface/hub_settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/files/read_file.h"

namespace lockstep {
namespace {

std::string Setting(const char* name, const std::string& otherwise = "") {
  const char* const value = std::getenv(name);
  return value && *value ? value : otherwise;
}

bool IsOn(const char* name) {
  const std::string value = absl::AsciiStrToLower(Setting(name));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// Does what Python's os.path.expanduser does.
std::string WithHome(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  std::string home = user.empty() ? Setting("HOME") : "";
  if (home.empty()) {
    const passwd* const entry =
        user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    if (!entry) return path;
    home = entry->pw_dir;
  }
  return home + path.substr(end);
}

// Does what Python's os.path.expandvars does. Unlike wordexp(3), it leaves
// spaces, quotes and unknown variables as they are.
std::string WithVariables(std::string path) {
  for (size_t at = 0; (at = path.find('$', at)) != std::string::npos;) {
    const bool braced = path[at + 1] == '{';
    const size_t begin = at + 1 + braced;
    size_t end = begin;
    while (absl::ascii_isalnum(path[end]) || path[end] == '_') ++end;
    const char* const value =
        std::getenv(path.substr(begin, end - begin).c_str());
    if (value && (!braced || path[end] == '}')) {
      path.replace(at, end + braced - at, value);
      at += std::string_view(value).size();
    } else {
      at = end;
    }
  }
  return path;
}

std::string PathSetting(const char* name, const std::string& otherwise) {
  return WithVariables(WithHome(Setting(name, otherwise)));
}

std::string CleanToken(std::string_view token) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(token),
                             {{"\r", ""}, {"\n", ""}});
}

}  // namespace

HubSettings HubSettings::FromEnvironment() {
  HubSettings settings;
  settings.endpoint = Setting("HF_ENDPOINT", "https://huggingface.co");
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  const std::string home = PathSetting(
      "HF_HOME", Setting("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  settings.cache = PathSetting("HF_HUB_CACHE",
                               Setting("HUGGINGFACE_HUB_CACHE", home + "/hub"));
  settings.token =
      CleanToken(Setting("HF_TOKEN", Setting("HUGGING_FACE_HUB_TOKEN")));
  if (settings.token.empty()) {
    settings.token = CleanToken(
        ReadFile(PathSetting("HF_TOKEN_PATH", home + "/token"), 1 << 16)
            .value_or(""));
  }
  if (IsOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) settings.token.clear();
  const char* const offline = Setting("HF_HUB_OFFLINE").empty()
                                  ? "TRANSFORMERS_OFFLINE"
                                  : "HF_HUB_OFFLINE";
  if (IsOn(offline)) settings.offline_by = offline;
  return settings;
}

}  // namespace lockstep
