#include "common/data/paths/data_roots.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRefusalPayload = "lockstep/data-root-refusal";

// The absolute path without links, ending in a slash. It is empty if there is
// no telling where the path leads.
std::string Resolved(const std::string& path) {
  std::error_code error;
  std::string resolved =
      HasScheme(path)
          ? path
          : fs::weakly_canonical(fs::absolute(path, error), error).string();
  if (!resolved.ends_with('/')) resolved += '/';
  // Some object stores and proxies resolve ".." in a key, as a disk does.
  const bool steps_up = absl::StrContains(resolved, "/../");
  return error || steps_up || absl::StrContains(path, '\0') ? "" : resolved;
}

}  // namespace

absl::StatusOr<DataRoots> DataRoots::Only(
    const std::vector<std::string>& roots) {
  DataRoots made;
  made.limited_ = true;
  for (const std::string& root : roots) {
    const bool is_whole_store = ParseStoreUrl(root) && root.ends_with("://");
    if (!is_whole_store) ABSL_RETURN_IF_ERROR(CheckLocation(root));
    if (std::error_code ignored;
        Resolved(root).empty() ||
        (!HasScheme(root) && !fs::is_directory(root, ignored))) {
      return BadInput("--data-root: there is no folder %s", Quoted(root));
    }
    made.roots_.push_back(Resolved(root));
  }
  return made;
}

bool DataRoots::Allow(const std::string& path) const {
  if (!limited_) return true;
  // A ".." is refused even if the path leads back into a root, because whether
  // it resolves would show which folders exist outside.
  for (const fs::path& part : fs::path(path)) {
    if (fnmatch(part.c_str(), "..", FNM_PERIOD | FNM_NOESCAPE) == 0)
      return false;
  }
  const std::string resolved = Resolved(path);
  return std::ranges::any_of(roots_, [&](const std::string& root) {
    return resolved.starts_with(root);
  });
}

absl::Status DataRoots::Refusal(const std::string& path,
                                const std::string& where) const {
  absl::Status refusal =
      roots_.empty()
          ? BadInput(
                "may not read %s%s, which takes only uploads; use submit "
                "--upload, or give the worker a --data-root",
                Printable(path), where)
          : BadInput(
                "may not read %s%s: it is, or links to, a place outside the "
                "data roots (%s); move the data there, use submit --upload, or "
                "give the worker another --data-root",
                Printable(path), where, QuotedList(roots_));
  refusal.SetPayload(kRefusalPayload, absl::Cord());
  return refusal;
}

bool DataRoots::IsRefusal(const absl::Status& status) {
  return status.GetPayload(kRefusalPayload).has_value();
}

}  // namespace lockstep
