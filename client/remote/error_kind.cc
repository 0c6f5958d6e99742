#include "client/remote/error_kind.h"

#include <string_view>

#include "absl/strings/cord.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kErrorKindPayload = "lockstep/client/error-kind";

// Other programs compare these names, so they must never change.
std::string_view NameOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kFolderInUse:
      return "folder_in_use";
    case ErrorKind::kNoCoordinator:
      return "no_coordinator";
  }
  LOG(FATAL) << "unknown ErrorKind " << static_cast<int>(kind);
}

}  // namespace

absl::Status WithErrorKind(absl::Status error, ErrorKind kind) {
  error.SetPayload(kErrorKindPayload, absl::Cord(NameOf(kind)));
  return error;
}

std::optional<std::string> ErrorKindName(const absl::Status& error) {
  const std::optional<absl::Cord> name = error.GetPayload(kErrorKindPayload);
  if (!name) return std::nullopt;
  return std::string(*name);
}

}  // namespace lockstep::client
