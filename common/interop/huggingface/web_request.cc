#include "common/interop/huggingface/web_request.h"

#include <algorithm>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "common/os/signals.h"
#include "common/os/trust_store.h"
#include "curl/curl.h"

namespace lockstep {
namespace {

// libcurl's type for numbers.
using CurlLong = long;  // NOLINT(google-runtime-int)

constexpr CurlLong kStallSeconds = 60;
constexpr curl_off_t kLongDownloadBytes = 4 << 20;
constexpr int kAttempts = 6;
constexpr int kLongestPauseSeconds = 60;
// The header in which a busy server asks for a pause, in seconds.
// SendWebRequest() passes it to WithRetries() as a status payload of the same
// name.
constexpr char kRetryAfter[] = "retry-after";

// The state that libcurl's callbacks share during one SendWebRequest().
struct Transfer {
  const WebRequest& request;
  const std::unique_ptr<CURL, void (*)(CURL*)> curl = {curl_easy_init(),
                                                       curl_easy_cleanup};
  bool announced = false;  // Whether the listener has had OnStart().
  absl::Status status;
  std::vector<WebResponse> responses;
  int64_t offset = 0;  // Where the body's next byte goes in the file.

  int Code() const {
    CurlLong code = 0;
    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
};

size_t TakeHeader(char* bytes, size_t /*one*/, size_t size, void* pointer) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/")) {
    transfer.responses.push_back({transfer.Code()});
    transfer.offset = transfer.Code() == 206 ? transfer.request.from : 0;
  } else if (!transfer.responses.empty()) {
    const std::pair<std::string_view, std::string_view> header =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    transfer.responses.back().headers.emplace(
        absl::AsciiStrToLower(header.first),
        absl::StripAsciiWhitespace(header.second));
  }
  return size;
}

size_t TakeBody(char* bytes, size_t /*one*/, size_t size, void* pointer) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  if (transfer.Code() == 200 || transfer.Code() == 206) {
    transfer.status =
        transfer.request.take_body(transfer.offset, {bytes, size});
    transfer.offset += size;
  }
  return transfer.status.ok() ? size : 0;
}

// libcurl calls this regularly, even while no bytes arrive, so it is also where
// a stop signal ends the transfer.
int ReportProgress(void* pointer, curl_off_t total, curl_off_t done,
                   curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  if (WaitForStopSignal(absl::ZeroDuration())) {
    transfer.status = absl::AbortedError("interrupted");
    return 1;
  }
  DownloadListener* const listener = transfer.request.listener;
  if (!listener || total < kLongDownloadBytes) return 0;
  if (!std::exchange(transfer.announced, true))
    listener->OnStart(transfer.request.title, total);
  listener->OnProgress(static_cast<double>(done) / total);
  return 0;
}

// Whether trying again cannot help.
bool IsPermanent(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION ||
         result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT ||
         result == CURLE_UNSUPPORTED_PROTOCOL ||
         result == CURLE_TOO_MANY_REDIRECTS;
}

}  // namespace

std::string WebResponse::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

absl::StatusOr<std::vector<WebResponse>> SendWebRequest(
    const WebRequest& request) {
  Transfer transfer = {request};
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(transfer.curl.get(), option, value);
  };
  char error[CURL_ERROR_SIZE] = "";
  set(CURLOPT_ERRORBUFFER, error);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "lockstep");
  set(CURLOPT_FOLLOWLOCATION, CurlLong{1});
  set(CURLOPT_NOSIGNAL, CurlLong{1});
  set(CURLOPT_CONNECTTIMEOUT, kStallSeconds / 2);
  set(CURLOPT_LOW_SPEED_LIMIT, CurlLong{1});
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (const std::string file = TrustStore("CURL_CA_BUNDLE"); !file.empty())
    set(CURLOPT_CAINFO, file.c_str());
  set(CURLOPT_NOBODY, CurlLong{!request.take_body});
  if (request.from > 0)
    set(CURLOPT_RANGE, absl::StrCat(request.from, "-").c_str());
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, CurlLong{1});
  set(CURLOPT_HEADERFUNCTION, TakeHeader);
  set(CURLOPT_WRITEFUNCTION, TakeBody);
  set(CURLOPT_XFERINFOFUNCTION, ReportProgress);
  set(CURLOPT_NOPROGRESS, CurlLong{0});
  for (const CURLoption data :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
    set(data, &transfer);

  const CURLcode result = curl_easy_perform(transfer.curl.get());
  if (transfer.announced) request.listener->OnEnd();
  if (!transfer.status.ok()) return transfer.status;
  if (result != CURLE_OK || transfer.responses.empty()) {
    const char* const cause = *error ? error : curl_easy_strerror(result);
    return IsPermanent(result) ? absl::UnknownError(cause)
                               : absl::UnavailableError(cause);
  }
  const WebResponse& last = transfer.responses.back();
  if (last.code != 408 && last.code != 429 && last.code < 500)
    return std::move(transfer.responses);
  absl::Status busy = absl::UnavailableError(absl::StrCat("HTTP ", last.code));
  busy.SetPayload(kRetryAfter, absl::Cord(last.Header(kRetryAfter)));
  return busy;
}

absl::Status WithRetries(absl::FunctionRef<absl::Status()> attempt,
                         absl::FunctionRef<int64_t()> progress) {
  int64_t best = progress();
  for (int failures = 0;;) {
    absl::Status status = attempt();
    if (!absl::IsUnavailable(status)) return status;
    failures = progress() > best ? 0 : failures + 1;
    best = std::max(best, progress());
    if (failures == kAttempts) return status;
    absl::Duration pause = absl::Milliseconds(100 << failures);
    if (int seconds = 0; absl::SimpleAtoi(
            std::string(status.GetPayload(kRetryAfter).value_or(absl::Cord())),
            &seconds)) {
      pause = absl::Seconds(std::clamp(seconds, 0, kLongestPauseSeconds));
      std::cerr << absl::StrFormat("the server is busy; waiting %s\n",
                                   absl::FormatDuration(pause));
    }
    if (WaitForStopSignal(pause)) return absl::AbortedError("interrupted");
  }
}

}  // namespace lockstep
