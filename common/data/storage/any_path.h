// Reads, writes and removes a file that the user names, such as a model or a
// table of predictions, whether it is on a disk or in a store. Data files go
// through Storage instead. An outage of a store is Aborted.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "common/data/storage/file_handle.h"
#include "common/files/durable_file.h"

namespace lockstep {

absl::StatusOr<FileHandle> OpenAnywhere(const std::string& path);

// Refuses a file of more than `max_bytes`.
absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes);

// The file appears whole on Commit(), and not at all without it. It fails at
// once if the file may not be written.
absl::StatusOr<std::unique_ptr<OutputFile>> CreateAnywhere(
    const std::string& path);

// Creates the file, writes `bytes` and commits it.
absl::Status WriteAnywhere(const std::string& path, std::string_view bytes);
absl::Status WriteAnywhere(const std::string& path, const absl::Cord& bytes);

// The same with the bytes of the file `from`, which it takes a piece at a time.
absl::Status CopyAnywhere(arrow::io::RandomAccessFile& file,
                          const std::string& from, const std::string& to);

// A file that is already gone is no error.
absl::Status RemoveAnywhere(const std::string& path);

// A program that may have used a store must call this before it ends, or the
// threads of S3's SDK can crash it on exit.
void CloseStores();

}  // namespace lockstep
