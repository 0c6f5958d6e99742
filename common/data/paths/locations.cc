#include "common/data/paths/locations.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/messages.h"

namespace lockstep {

bool HasScheme(std::string_view path) {
  const size_t colon = path.find(":/");
  return colon != std::string_view::npos && colon > 1 &&
         std::ranges::all_of(path.substr(0, colon), absl::ascii_isalnum);
}

absl::Status CheckLocation(std::string_view path) {
  if (!HasScheme(path)) return absl::OkStatus();
  // No message here quotes the path, which may hold a secret.
  if (!IsS3(path)) {
    const std::string_view scheme = path.substr(0, path.find(':'));
    if (absl::StartsWithIgnoreCase(scheme, "s3"))
      return BadInput("start the path with s3:// in place of %s:", scheme);
    return BadInput(
        "lockstep reads local paths and s3://, not %s:; give the path where "
        "the files are mounted%s",
        scheme, scheme == "dbfs" ? ", such as /dbfs/data for dbfs:/data" : "");
  }
  path.remove_prefix(kS3Prefix.size());
  const std::string_view bucket = path.substr(0, path.find('/'));
  const size_t query = path.find('?');
  const bool has_settings = query != std::string_view::npos &&
                            path.find('/', query) >= path.find('=', query) &&
                            absl::StrContains(path.substr(query), '=');
  if (!bucket.empty() && !has_settings &&
      std::ranges::all_of(bucket, [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains(".-_", c);
      }))
    return absl::OkStatus();
  return BadInput(
      "write the path as s3://BUCKET/KEY; keys and the endpoint belong in the "
      "environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, "
      "AWS_ENDPOINT_URL)");
}

}  // namespace lockstep
