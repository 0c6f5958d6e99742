// Pagination for the List and ListWorkers calls.
#pragma once

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// Calls `add` with each value on the requested page of `all`, a map by id, and
// sets the list's next_page_token. The token is the last id shown, so a page is
// right whatever was added or deleted since the one before. `add` returns the
// bytes that it added, so that a page stays under gRPC's limit for a message.
template <typename Map, typename List, typename Add>
absl::Status FillPage(const Map& all, const v1::ListRequest& request,
                      List& list, const Add& add) {
  typename Map::key_type last = 0;
  if (!request.page_token().empty() &&
      !absl::SimpleAtoi(request.page_token(), &last)) {
    return BadInput(
        "page_token: %s is not a next_page_token; leave it empty for the first "
        "page",
        Quoted(request.page_token()));
  }
  if (request.page_size() < 0) return BadInput("page_size: is negative");
  int room =
      request.page_size() == 0 ? 100 : std::min(request.page_size(), 1000);
  auto entry = all.upper_bound(last);
  constexpr size_t kPageBytes = 2 << 20;
  for (size_t bytes = 0; entry != all.end() && room > 0 && bytes < kPageBytes;
       ++entry, --room) {
    bytes += add(entry->second);
    last = entry->first;
  }
  if (entry != all.end()) list.set_next_page_token(absl::StrCat(last));
  return absl::OkStatus();
}

}  // namespace lockstep::coordinator
