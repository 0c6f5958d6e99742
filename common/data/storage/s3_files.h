// Objects under s3:// as files. The endpoint, region and keys come from the AWS
// SDK's usual sources: the environment, ~/.aws and the machine's role. An
// outage that outlasted the retries is Aborted, and any other error
// InvalidArgument.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/os/files.h"
#include "proto/plan.pb.h"

namespace arrow {
class Status;
namespace io {
class RandomAccessFile;
}
}  // namespace arrow

namespace lockstep {

// The object at `url`, or else all those below it.
absl::StatusOr<std::vector<v1::DataFile>> ListS3(const std::string& url);

// Up to `limit` of the objects below a folder. None if the keys may not list
// it.
absl::StatusOr<std::vector<v1::DataFile>> PeekS3(const std::string& folder,
                                                 int64_t limit);

absl::StatusOr<std::shared_ptr<arrow::io::RandomAccessFile>> OpenS3(
    const std::string& url);

// Fails at once if the object may not be written. It appears whole, on
// Commit().
absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url);

// OK unless `status` came from reading a file of OpenS3().
absl::Status S3Error(const arrow::Status& status);

// Must be called before a program that may have used S3 ends.
void CloseS3();

}  // namespace lockstep
