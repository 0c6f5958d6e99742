#include "common/data/s3/objects.h"

#include <algorithm>
#include <sstream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "aws/core/utils/HashingUtils.h"
#include "aws/s3/S3Client.h"
#include "aws/s3/model/AbortMultipartUploadRequest.h"
#include "aws/s3/model/CompleteMultipartUploadRequest.h"
#include "aws/s3/model/CreateMultipartUploadRequest.h"
#include "aws/s3/model/DeleteObjectRequest.h"
#include "aws/s3/model/GetObjectRequest.h"
#include "aws/s3/model/HeadObjectRequest.h"
#include "aws/s3/model/ListObjectsV2Request.h"
#include "aws/s3/model/PutObjectRequest.h"
#include "aws/s3/model/UploadPartRequest.h"
#include "common/base/messages.h"
#include "common/data/s3/connection.h"

namespace lockstep::s3 {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;

constexpr std::string_view kS3Prefix = "s3://";
constexpr char kContentType[] = "application/octet-stream";

std::string BucketOf(const std::string& url) {
  return url.substr(kS3Prefix.size(),
                    url.find('/', kS3Prefix.size()) - kS3Prefix.size());
}

std::string KeyOf(const std::string& url) {
  const size_t slash = url.find('/', kS3Prefix.size());
  return slash == std::string::npos ? "" : url.substr(slash + 1);
}

template <typename ObjectRequest>
ObjectRequest RequestFor(const std::string& url) {
  ObjectRequest request;
  request.SetBucket(BucketOf(url));
  request.SetKey(KeyOf(url));
  return request;
}

template <typename ObjectRequest>
ObjectRequest RequestWithBody(const std::string& url, std::string_view bytes) {
  auto request = RequestFor<ObjectRequest>(url);
  const auto body = std::make_shared<std::stringstream>(std::string(bytes));
  request.SetContentMD5(Aws::Utils::HashingUtils::Base64Encode(
      Aws::Utils::HashingUtils::CalculateMD5(*body)));
  request.SetContentLength(std::ssize(bytes));
  request.SetContentType(kContentType);
  request.SetBody(body);
  return request;
}

// `call` returns one of the SDK's outcomes, and `take` gets its result.
absl::Status Call(const std::string& url, const auto& call, const auto& take) {
  return Send(BucketOf(url), url,
              [&](const S3Client& client) -> std::optional<Error> {
                auto outcome = call(client);
                if (!outcome.IsSuccess()) return outcome.GetError();
                take(outcome.GetResult());
                return std::nullopt;
              });
}

absl::Status Call(const std::string& url, const auto& call) {
  return Call(url, call, [](const auto& /*result*/) {});
}

// Makes ETags comparable: a proxy may mark one as weak with W/, and some stores
// leave out its quotes.
std::string PlainTag(std::string_view etag) {
  return absl::StrReplaceAll(etag, {{"W/", ""}, {"\"", ""}});
}

int64_t UnixNanos(const Aws::Utils::DateTime& time) {
  return time.Millis() * 1'000'000;
}

}  // namespace

absl::StatusOr<Object> Head(const std::string& url) {
  if (KeyOf(url).empty()) return absl::NotFoundError(url + " names no file");
  Object object;
  ABSL_RETURN_IF_ERROR(Call(
      url,
      [&](const S3Client& client) {
        return client.HeadObject(RequestFor<model::HeadObjectRequest>(url));
      },
      [&](const model::HeadObjectResult& head) {
        object = {url, head.GetContentLength(),
                  UnixNanos(head.GetLastModified()), PlainTag(head.GetETag())};
      }));
  return object;
}

absl::StatusOr<std::vector<Object>> List(const std::string& prefix,
                                         int64_t limit,
                                         const std::string& after) {
  const std::string bucket = BucketOf(prefix);
  std::vector<Object> objects;
  std::string token;
  const auto ask = [&](const S3Client& client) {
    model::ListObjectsV2Request request;
    request.SetBucket(bucket);
    request.SetPrefix(KeyOf(prefix));
    request.SetMaxKeys(std::min<int64_t>(limit - std::ssize(objects), 1000));
    if (!token.empty()) {
      request.SetContinuationToken(token);
    } else if (!after.empty()) {
      request.SetStartAfter(KeyOf(after));
    }
    return client.ListObjectsV2(request);
  };
  const auto take = [&](const model::ListObjectsV2Result& page) {
    for (const model::Object& each : page.GetContents()) {
      objects.push_back({absl::StrCat(kS3Prefix, bucket, "/", each.GetKey()),
                         each.GetSize(), UnixNanos(each.GetLastModified()),
                         PlainTag(each.GetETag())});
    }
    token = page.GetIsTruncated() ? page.GetNextContinuationToken() : "";
  };
  do {
    ABSL_RETURN_IF_ERROR(Call(prefix, ask, take));
  } while (!token.empty() && std::ssize(objects) < limit);
  return objects;
}

absl::Status Read(const Object& object, int64_t offset,
                  absl::Span<char> bytes) {
  if (bytes.empty()) return absl::OkStatus();
  bool same = false;
  ABSL_RETURN_IF_ERROR(Call(
      object.url,
      [&](const S3Client& client) {
        return client.GetObject(
            RequestFor<model::GetObjectRequest>(object.url)
                .WithRange(absl::StrCat("bytes=", offset, "-",
                                        offset + bytes.size() - 1)));
      },
      [&](const model::GetObjectResult& got) {
        // A store may ignore the range and send the whole object.
        if (got.GetContentLength() == object.bytes)
          got.GetBody().ignore(offset);
        const std::string etag = PlainTag(got.GetETag());
        same = got.GetBody().read(bytes.data(), std::ssize(bytes)) &&
               (etag == object.etag || etag.empty() || object.etag.empty());
      }));
  return same ? absl::OkStatus()
              : BadInput("%s has changed while it was being read", object.url);
}

absl::Status Put(const std::string& url, std::string_view bytes) {
  return Call(url, [&](const S3Client& client) {
    return client.PutObject(
        RequestWithBody<model::PutObjectRequest>(url, bytes));
  });
}

absl::Status Delete(const std::string& url) {
  return Call(url, [&](const S3Client& client) {
    return client.DeleteObject(RequestFor<model::DeleteObjectRequest>(url));
  });
}

MultipartUpload::~MultipartUpload() {
  if (!started()) return;
  Call(url_, [&](const S3Client& client) {
    return client.AbortMultipartUpload(
        RequestFor<model::AbortMultipartUploadRequest>(url_).WithUploadId(id_));
  }).IgnoreError();
}

absl::Status MultipartUpload::Start() {
  return Call(
      url_,
      [&](const S3Client& client) {
        return client.CreateMultipartUpload(
            RequestFor<model::CreateMultipartUploadRequest>(url_)
                .WithContentType(kContentType));
      },
      [&](const auto& created) { id_ = created.GetUploadId(); });
}

absl::Status MultipartUpload::AddPart(std::string_view bytes) {
  return Call(
      url_,
      [&](const S3Client& client) {
        return client.UploadPart(
            RequestWithBody<model::UploadPartRequest>(url_, bytes)
                .WithUploadId(id_)
                .WithPartNumber(etags_.size() + 1));
      },
      [&](const auto& part) { etags_.push_back(part.GetETag()); });
}

absl::Status MultipartUpload::Complete() {
  return Call(
      url_,
      [&](const S3Client& client) {
        model::CompletedMultipartUpload parts;
        for (int i = 0; i < std::ssize(etags_); ++i) {
          parts.AddParts(
              model::CompletedPart().WithPartNumber(i + 1).WithETag(etags_[i]));
        }
        return client.CompleteMultipartUpload(
            RequestFor<model::CompleteMultipartUploadRequest>(url_)
                .WithUploadId(id_)
                .WithMultipartUpload(parts));
      },
      [&](const auto& /*completed*/) { id_.clear(); });
}

void Close() { Disconnect(); }

}  // namespace lockstep::s3
