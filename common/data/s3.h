// Objects under s3://. The endpoint, region and keys come from the AWS SDK's
// usual sources: the environment, ~/.aws and the machine's role.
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

absl::StatusOr<std::shared_ptr<arrow::io::RandomAccessFile>> OpenS3(
    const std::string& url);

// The object appears whole, on Commit().
absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url);

// OK unless `status` came from S3. An outage that outlasted the retries is
// Aborted, and anything else InvalidArgument.
absl::Status S3Error(const std::string& url, const arrow::Status& status);

// Must be called before a program that may have used S3 ends.
void CloseS3();

}  // namespace lockstep
