#include "common/data/cells/time_zone.h"

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "common/data/cells/date_parser.h"
#include "unicode/simpletz.h"
#include "unicode/tztrans.h"

namespace lockstep {

struct TimeZone::Rules {
  std::unique_ptr<icu::BasicTimeZone> zone;
};

std::optional<TimeZone> TimeZone::Find(const std::string& name) {
  const auto id = icu::UnicodeString::fromUTF8(name);
  const std::optional<int32_t> offset = ParseOffset(name);
  auto rules = std::make_shared<Rules>();
  rules->zone.reset(offset ? new icu::SimpleTimeZone(*offset * 1000, id)
                           : dynamic_cast<icu::BasicTimeZone*>(
                                 icu::TimeZone::createTimeZone(id)));
  if (!rules->zone || *rules->zone == icu::TimeZone::getUnknown())
    return std::nullopt;
  return TimeZone(std::move(rules));
}

int32_t TimeZone::OffsetAt(int64_t unix_seconds) const {
  int32_t standard = 0;
  int32_t summer = 0;
  UErrorCode error = U_ZERO_ERROR;
  rules_->zone->getOffset(1000.0 * unix_seconds, /*local=*/false, standard,
                          summer, error);
  return (standard + summer) / 1000;
}

std::vector<int64_t> TimeZone::Changes(int64_t begin, int64_t end) const {
  std::vector<int64_t> changes;
  icu::TimeZoneTransition next;
  while (rules_->zone->getNextTransition(1000.0 * begin, /*inclusive=*/true,
                                         next) &&
         next.getTime() < 1000.0 * end) {
    changes.push_back(static_cast<int64_t>(next.getTime() / 1000));
    begin = changes.back() + 1;
  }
  return changes;
}

std::string OffsetName(int32_t seconds) {
  if (seconds == 0) return "UTC";
  const int minutes = std::abs(seconds) / 60;
  return absl::StrFormat("%c%02d:%02d", seconds < 0 ? '-' : '+', minutes / 60,
                         minutes % 60);
}

}  // namespace lockstep
