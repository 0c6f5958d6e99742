// An open data file, in the form that Arrow's readers take. This is where bytes
// that are not in a plain local file become an Arrow file, and where an error
// in fetching them comes back out of Arrow as the absl::Status that it was.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace arrow {
class Status;
namespace io {
class RandomAccessFile;
}
}  // namespace arrow

namespace lockstep {

class ScratchFile;

using FileHandle = std::shared_ptr<arrow::io::RandomAccessFile>;

// The most bytes to ask a store or the coordinator for in one request.
inline constexpr int64_t kReadBytes = 4 << 20;

// Fills all of `bytes` from `offset` on, or fails. Arrow may call it from any
// thread, and never past the end of the file.
using FetchBytes =
    std::function<absl::Status(int64_t offset, absl::Span<char> bytes)>;

// A file of `size` bytes that `fetch` supplies.
FileHandle MakeFileHandle(int64_t size, FetchBytes fetch);

// Reads a file in the cache folder, which must not grow any more.
FileHandle OpenScratch(std::shared_ptr<const ScratchFile> file);

// Wraps a status so that it can pass through Arrow, and FetchError() finds it.
arrow::Status ToArrowStatus(const absl::Status& status);

// The error of the FetchBytes that made an Arrow reader fail with `status`, or
// OK if the reader failed for another reason. So it tells bytes that could not
// be had, where Aborted means that trying again may help, from wrong bytes.
absl::Status FetchError(const arrow::Status& status);

// Hands `take` the bytes [begin, end) in pieces of up to kReadBytes. A file
// that ends before `end` is InvalidArgument, and the message names `path`.
absl::Status ReadRange(arrow::io::RandomAccessFile& file,
                       const std::string& path, int64_t begin, int64_t end,
                       absl::FunctionRef<absl::Status(std::string_view)> take);

}  // namespace lockstep
