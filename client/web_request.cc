#include "client/web_request.h"

#include <iostream>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/progress_display.h"
#include "common/os/signals.h"
#include "common/os/trust_store.h"
#include "common/text/messages.h"
#include "curl/curl.h"

namespace lockstep::client {
namespace {

// libcurl's type for numbers.
using Number = long;  // NOLINT(google-runtime-int)

constexpr Number kStallSeconds = 60;
constexpr curl_off_t kLongDownloadBytes = 4 << 20;

struct Transfer {
  const WebRequest& request;
  const std::unique_ptr<CURL, void (*)(CURL*)> curl = {curl_easy_init(),
                                                       curl_easy_cleanup};
  ProgressDisplay display = {std::cerr, TerminalColumns()};
  bool announced = false;
  absl::Status status;

  int Code() const {
    Number code = 0;
    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
};

size_t TakeHeader(char* line, size_t /*one*/, size_t size, void* transfer) {
  const std::pair<std::string_view, std::string_view> header =
      absl::StrSplit(std::string_view(line, size), absl::MaxSplits(':', 1));
  if (const auto& take = static_cast<Transfer*>(transfer)->request.take_header)
    take(header.first, absl::StripAsciiWhitespace(header.second));
  return size;
}

size_t TakeBody(char* bytes, size_t /*one*/, size_t size, void* pointer) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  if (transfer.Code() == 200)
    transfer.status = transfer.request.take_body({bytes, size});
  return transfer.status.ok() ? size : 0;
}

int ShowProgress(void* pointer, curl_off_t total, curl_off_t done,
                 curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  if (WaitForStopSignal(absl::ZeroDuration())) {
    transfer.status = absl::AbortedError("interrupted");
    return 1;
  }
  if (total < kLongDownloadBytes) return 0;
  if (!std::exchange(transfer.announced, true)) {
    transfer.display.Say(absl::StrFormat("%s (%s MB)", transfer.request.title,
                                         Grouped(total / 1'000'000)));
  }
  v1::FirstPassProgress progress;
  progress.set_stage("downloading");
  progress.set_share(static_cast<double>(done) / total);
  transfer.display.ShowFirstPass(progress, absl::Now());
  return 0;
}

}  // namespace

absl::StatusOr<int> Send(const WebRequest& request) {
  Transfer transfer = {request};
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(transfer.curl.get(), option, value);
  };
  char error[CURL_ERROR_SIZE] = "";
  set(CURLOPT_ERRORBUFFER, error);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "lockstep");
  set(CURLOPT_FOLLOWLOCATION, Number{1});
  set(CURLOPT_NOSIGNAL, Number{1});
  set(CURLOPT_CONNECTTIMEOUT, kStallSeconds / 2);
  set(CURLOPT_LOW_SPEED_LIMIT, Number{1});
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (const std::string file = TrustStore("CURL_CA_BUNDLE"); !file.empty())
    set(CURLOPT_CAINFO, file.c_str());
  set(CURLOPT_NOBODY, Number{!request.take_body});
  set(CURLOPT_HEADERFUNCTION, TakeHeader);
  set(CURLOPT_WRITEFUNCTION, TakeBody);
  set(CURLOPT_XFERINFOFUNCTION, ShowProgress);
  set(CURLOPT_NOPROGRESS, Number{0});
  for (const CURLoption data :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
    set(data, &transfer);

  const CURLcode result = curl_easy_perform(transfer.curl.get());
  if (!transfer.status.ok()) return transfer.status;
  if (result != CURLE_OK)
    return absl::UnavailableError(*error ? error : curl_easy_strerror(result));
  return transfer.Code();
}

}  // namespace lockstep::client
