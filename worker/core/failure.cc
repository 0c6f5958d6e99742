#include "worker/core/failure.h"

#include <string>

#include "absl/status/status_builder.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/data/paths/data_roots.h"
#include "common/files/scratch_file.h"
#include "glog/logging.h"

namespace lockstep::worker {

absl::Status NamingWorker(const absl::Status& error, std::string_view name) {
  const std::string worker = absl::StrCat("worker ", name);
  if (absl::StrContains(error.message(), worker)) return error;
  return absl::StatusBuilder(error).SetPrepend() << worker << ": ";
}

bool IsLocalReadError(const absl::Status& error) {
  return DataRoots::IsRefusal(error) || absl::IsResourceExhausted(error);
}

void ReportFailure(const absl::Status& error, std::string_view name,
                   Effects& effects) {
  CHECK(!error.ok());
  const bool machine =
      absl::IsResourceExhausted(error) || absl::IsInternal(error);
  v1::Failure& failure = *effects.AddMessage().mutable_failure();
  failure.set_reason((machine ? NamingWorker(error, name) : error).message());
  failure.set_machine(machine);
  failure.set_bad_input(absl::IsInvalidArgument(error));
  failure.set_transient(absl::IsAborted(error));
  // Another worker may be allowed to read the files.
  if (DataRoots::IsRefusal(error)) failure.set_most_lanes(0);
  if (machine) {
    effects.suspect = IsCacheFolderError(error) ? MachinePart::kCacheFolder
                                                : MachinePart::kDevice;
  }
}

void ReportLaneLimit(const absl::Status& error, int most_lanes,
                     std::string_view name, Effects& effects) {
  v1::Failure& failure = *effects.AddMessage().mutable_failure();
  failure.set_reason(NamingWorker(error, name).message());
  failure.set_most_lanes(most_lanes);
}

}  // namespace lockstep::worker
