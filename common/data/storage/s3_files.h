// Presents the objects under s3:// as files and folders, on top of the raw
// requests in s3/objects.h. The endpoint, region and keys come from the AWS
// SDK's usual sources: the environment, ~/.aws and the machine's role.
//
// The functions are thread-safe. An outage that outlasted the retries is
// Aborted, and any other error is InvalidArgument.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/file_handle.h"
#include "common/files/durable_file.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Lists the object at `url` or, if that is a folder, all the objects below it.
absl::StatusOr<std::vector<v1::DataFile>> ListS3(const std::string& url);

// Lists up to `limit` of the objects below a folder. If the credentials may not
// list it, the result is empty and not an error.
absl::StatusOr<std::vector<v1::DataFile>> PeekS3(const std::string& folder,
                                                 int64_t limit);

// Reads from the handle fail once the object has been replaced.
absl::StatusOr<FileHandle> OpenS3(const std::string& url);

// Fails at once if the object may not be written. It appears whole, on
// Commit().
absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url);

// A program that may have used S3 must call this before it ends, or the SDK's
// threads can crash it on exit.
void CloseS3();

}  // namespace lockstep
