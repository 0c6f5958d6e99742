// Presents the objects under s3:// as an Arrow file system, on top of the raw
// requests in s3/objects.h. The endpoint, region and keys come from the AWS
// SDK's usual sources: the environment, ~/.aws and the machine's role.
#pragma once

#include <memory>

namespace arrow::fs {
class FileSystem;
}

namespace lockstep {

// Its paths are BUCKET/KEY. It has only what lockstep calls: it describes,
// reads, writes and deletes files, and lists all the files below a folder.
// Reads fail once an object has been replaced, and an output that is not closed
// leaves nothing behind. FetchError() gives its errors.
std::shared_ptr<arrow::fs::FileSystem> NewS3FileSystem();

}  // namespace lockstep
