#include "common/data/s3/connection.h"

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "arrow/status.h"
#include "arrow/util/uri.h"
#include "aws/core/Aws.h"
#include "aws/core/auth/AWSCredentialsProviderChain.h"
#include "aws/core/client/RetryStrategy.h"
#include "aws/core/config/EndpointResolver.h"
#include "aws/s3/S3Client.h"
#include "aws/s3/model/HeadBucketRequest.h"
#include "common/base/messages.h"
#include "common/os/trust_store.h"

namespace lockstep::s3 {
namespace {

using Aws::S3::S3Client;
using CoreError = Aws::Client::AWSError<Aws::Client::CoreErrors>;
// The SDK's type for counts and milliseconds.
using Number = long;  // NOLINT(google-runtime-int)

int HttpStatus(const auto& error) {
  return static_cast<int>(error.GetResponseCode());
}

// Whether the store's certificate could not be verified. The SDK gives every
// network failure the same type, and keeps libcurl's code only in the message.
bool IsUntrusted(const auto& error) {
  return absl::StrContains(error.GetMessage(), "curlCode: 60") ||
         absl::StrContains(error.GetMessage(), "curlCode: 77");
}

bool IsTransient(const auto& error) {
  const int status = HttpStatus(error);
  if (IsUntrusted(error) || status == 501) return false;
  return error.ShouldRetry() || status == 408 || status == 429 || status >= 500;
}

// Waits 0.1 s, 0.2 s and so on, about 13 s in all. The SDK's own strategies
// stop retrying when many calls fail, which is just when it matters.
class Backoff final : public Aws::Client::RetryStrategy {
 public:
  bool ShouldRetry(const CoreError& error, Number retries) const override {
    // Each try at a store that never answers takes a whole timeout, so the time
    // is limited as well as the tries.
    thread_local absl::Time first_failure;
    if (retries == 0) first_failure = absl::Now();
    return IsTransient(error) && retries < 7 &&
           absl::Now() - first_failure < absl::Seconds(20);
  }
  Number CalculateDelayBeforeNextRetry(const CoreError& /*error*/,
                                       Number retries) const override {
    return 100 << retries;
  }
};

std::string EnvironmentVariable(const char* name,
                                const std::string& otherwise = "") {
  const char* const value = std::getenv(name);
  return value && *value ? value : otherwise;
}

// libcurl reads the proxy variables by itself, all but HTTP_PROXY in capitals,
// which is the spelling in Amazon's manuals.
void UseProxies(Aws::Client::ClientConfiguration& config) {
  config.allowSystemProxy = true;
  config.proxyCaFile = config.caFile;
  const std::string proxy = EnvironmentVariable("HTTP_PROXY");
  arrow::util::Uri uri;
  if (!config.endpointOverride.starts_with("http://") || proxy.empty() ||
      !EnvironmentVariable("http_proxy").empty() ||
      !uri.Parse(absl::StrContains(proxy, "://") ? proxy : "http://" + proxy)
           .ok())
    return;
  const bool secure = uri.scheme() == "https";
  config.proxyScheme =
      secure ? Aws::Http::Scheme::HTTPS : Aws::Http::Scheme::HTTP;
  config.proxyHost = arrow::util::UriEncodeHost(uri.host());
  config.proxyPort = uri.port() > 0 ? uri.port() : secure ? 443 : 80;
  config.proxyUserName = uri.username();
  config.proxyPassword = uri.password();
  const Aws::String exempt =
      EnvironmentVariable("no_proxy", EnvironmentVariable("NO_PROXY"));
  config.nonProxyHosts = Aws::Utils::Array<Aws::String>(&exempt, 1);
}

struct Client {
  std::string region;
  std::unique_ptr<S3Client> sdk;
};

// An empty `region` stands for the one in the environment.
std::shared_ptr<Client> NewClient(const std::string& region) {
  // The store names a bucket's region, so there is no need to ask the cloud's
  // metadata service for this machine's.
  Aws::S3::S3ClientConfiguration config({.shouldDisableIMDS = true});
  if (!region.empty()) config.region = region;
  config.endpointOverride =
      Aws::Config::EndpointResolver::EndpointSource("s3", config.profileName);
  config.useVirtualAddressing = config.endpointOverride.empty();
  config.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  config.retryStrategy = std::make_shared<Backoff>();
  config.connectTimeoutMs = 3'100;
  config.requestTimeoutMs = 10'000;
  config.maxConnections = 128;
  config.caFile = TrustStore("AWS_CA_BUNDLE");
  UseProxies(config);
  // By default the SDK sends a checksum in a trailer, which many compatible
  // stores refuse. Writes carry a Content-MD5 instead.
  config.checksumConfig = {
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
  return std::make_shared<Client>(
      config.region,
      std::make_unique<S3Client>(
          std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(),
          nullptr, config));
}

struct Sdk {
  // Each request holds it shared, so that Disconnect() can wait for them all.
  std::shared_mutex in_use;
  std::mutex mutex;  // Guards the rest.
  enum { kUnused, kStarted, kClosed } state = kUnused;
  Aws::SDKOptions options;
  std::map<std::string, std::shared_ptr<Client>> by_bucket;
};

Sdk& TheSdk() {
  static auto& sdk = *new Sdk;
  return sdk;
}

// Starts the SDK on first use, and returns null after Disconnect(). If `region`
// is not empty, the bucket's client uses that region from now on.
std::shared_ptr<Client> ClientOf(const std::string& bucket,
                                 const std::string& region = "") {
  Sdk& sdk = TheSdk();
  const std::lock_guard lock(sdk.mutex);
  if (sdk.state == Sdk::kClosed) return nullptr;
  if (std::exchange(sdk.state, Sdk::kStarted) == Sdk::kUnused)
    Aws::InitAPI(sdk.options);
  std::shared_ptr<Client>& client = sdk.by_bucket[bucket];
  if (!client || (!region.empty() && region != client->region))
    client = NewClient(region);
  return client;
}

std::string NamedRegion(const Error& error) {
  const auto& headers = error.GetResponseHeaders();
  const auto found = headers.find("x-amz-bucket-region");
  return found == headers.end() ? "" : found->second;
}

// Finds the bucket's region, if the error may come from asking in the wrong
// one. Otherwise it returns an empty string.
std::string RegionOf(const std::string& bucket, const Error& error,
                     const S3Client& client) {
  const int status = HttpStatus(error);
  if (std::string region = NamedRegion(error); !region.empty()) return region;
  if (status != 301 && status != 307 && status != 400) return "";
  // The answer to HeadBucket names the region even if it is a refusal.
  const auto head =
      client.HeadBucket(Aws::S3::Model::HeadBucketRequest().WithBucket(bucket));
  return head.IsSuccess() ? head.GetResult().GetBucketRegion()
                          : NamedRegion(head.GetError());
}

absl::Status Explain(const std::string& url, const Error& error) {
  const int status = HttpStatus(error);
  std::string cause = status > 0 ? absl::StrCat("HTTP ", status) : "";
  for (const std::string& part :
       {error.GetExceptionName(), error.GetMessage()}) {
    // The answer to a HEAD request never has a body, so the SDK's remark about
    // that would only mislead.
    if (!part.empty() && part != "No response body.")
      absl::StrAppend(&cause, cause.empty() ? "" : ", ", Printable(part));
  }
  if (IsUntrusted(error)) {
    return BadInput(
        "cannot trust the store of %s: %s; set AWS_CA_BUNDLE to the file of "
        "the authority that signed its certificate",
        url, cause);
  }
  if (IsTransient(error)) {
    return absl::AbortedError(absl::StrFormat(
        "cannot reach %s: %s; check AWS_ENDPOINT_URL, the network and any "
        "proxy (HTTPS_PROXY, HTTP_PROXY, NO_PROXY)",
        url, cause));
  }
  if (error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_BUCKET) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "cannot use %s: there is no such bucket; check its name and "
        "AWS_ENDPOINT_URL",
        url));
  }
  if (status == 404) {
    return absl::NotFoundError(
        absl::StrFormat("there is no file %s (%s)", url, cause));
  }
  return {status == 401 || status == 403 ? absl::StatusCode::kPermissionDenied
                                         : absl::StatusCode::kInvalidArgument,
          absl::StrFormat(
              "S3 refuses %s: %s; check the path, the bucket's policy, and the "
              "keys and region in the environment (AWS_ACCESS_KEY_ID, "
              "AWS_SECRET_ACCESS_KEY, AWS_REGION)",
              url, cause)};
}

}  // namespace

absl::Status Send(const std::string& bucket, const std::string& url,
                  Request request) {
  const std::shared_lock in_use(TheSdk().in_use);
  std::string region;
  while (const std::shared_ptr<Client> client = ClientOf(bucket, region)) {
    const std::optional<Error> error = request(*client->sdk);
    if (!error) return absl::OkStatus();
    if (region.empty()) region = RegionOf(bucket, *error, *client->sdk);
    if (region.empty() || region == client->region) return Explain(url, *error);
  }
  return absl::AbortedError("the program is ending");
}

void Disconnect() {
  Sdk& sdk = TheSdk();
  {
    const std::lock_guard lock(sdk.mutex);
    if (std::exchange(sdk.state, Sdk::kClosed) != Sdk::kStarted) return;
    for (const auto& [bucket, client] : sdk.by_bucket)
      client->sdk->DisableRequestProcessing();
  }
  const std::lock_guard idle(sdk.in_use);
  sdk.by_bucket.clear();
  Aws::ShutdownAPI(sdk.options);
}

}  // namespace lockstep::s3
