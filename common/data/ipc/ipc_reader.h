// The TableReader for Arrow's IPC formats: the file, which is also Feather 2,
// and the stream. It holds one of the file's batches in memory at a time.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

inline constexpr std::string_view kIpcFileMagic = "ARROW1";
inline constexpr std::string_view kIpcStreamMagic = "\xFF\xFF\xFF\xFF";

// `handle` is the open `file`, and `is_stream` says that it lacks the magic of
// an IPC file. `storage` must outlive the result.
absl::StatusOr<std::unique_ptr<TableReader>> OpenIpc(const Storage& storage,
                                                     const v1::DataFile& file,
                                                     const FileHandle& handle,
                                                     bool is_stream,
                                                     const v1::CsvOptions& csv);

}  // namespace lockstep
