// The few operations on S3 objects that lockstep needs, without the AWS SDK's
// headers. storage/s3_file_system.h builds files and folders on them. Each
// takes an s3:// URL, is thread-safe, and fails as Send() in connection.h does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace lockstep::s3 {

struct Object {
  std::string url;
  int64_t bytes = 0;
  int64_t modified_unix_nanos = 0;
  // It changes whenever the contents do.
  std::string etag;
};

absl::StatusOr<Object> Head(const std::string& url);

// The first `limit` objects whose URLs start with `prefix`, and sort after
// `after`.
absl::StatusOr<std::vector<Object>> List(const std::string& prefix,
                                         int64_t limit = INT64_MAX,
                                         const std::string& after = "");

// Fills `bytes` from `offset`. InvalidArgument if `object` has been replaced.
absl::Status Read(const Object& object, int64_t offset, absl::Span<char> bytes);

absl::Status Put(const std::string& url, std::string_view bytes);
absl::Status Delete(const std::string& url);

// An object that is sent in parts. It appears on Complete(), and is abandoned
// on destruction before that. Not thread-safe.
class MultipartUpload {
 public:
  explicit MultipartUpload(std::string url) : url_(std::move(url)) {}
  MultipartUpload(const MultipartUpload&) = delete;
  ~MultipartUpload();

  bool started() const { return !id_.empty(); }
  absl::Status Start();
  absl::Status AddPart(std::string_view bytes);
  absl::Status Complete();

 private:
  const std::string url_;
  std::string id_;
  std::vector<std::string> etags_;
};

// Shuts the SDK down. A program that may have used S3 must call it before it
// ends.
void Close();

}  // namespace lockstep::s3
