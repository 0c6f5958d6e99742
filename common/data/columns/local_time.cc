#include "common/data/columns/local_time.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/cells/date_parser.h"
#include "common/data/cells/time_zone.h"

namespace lockstep {
namespace {

constexpr std::string_view kZoneAdvice =
    "data.time_zone to the zone in which the rows happened, such as "
    "Europe/Berlin or UTC";

std::string ZoneText(const std::string& zone) {
  return zone.empty() ? "no time zone" : "the time zone " + Printable(zone);
}

bool IsUtc(const std::string& zone) {
  return ParseOffset(zone) == 0 || zone == "Etc/UTC";
}

}  // namespace

absl::Status ChooseTimeZone(const v1::ColumnEvidence& evidence,
                            const v1::DataSpec& spec, v1::Feature& feature,
                            std::vector<std::string>& notes) {
  v1::Calendar& calendar = *feature.mutable_calendar();
  if (spec.has_time_zone()) {
    calendar.set_zone(spec.time_zone());
    return absl::OkStatus();
  }
  const auto& zones = evidence.zones();
  if (zones.size() > 1) {
    return BadInput(
        "%s: has %s, but %s has %s, so the column does not show its local "
        "time; set %s",
        zones[1].place(), ZoneText(zones[1].name()), zones[0].place(),
        ZoneText(zones[0].name()), kZoneAdvice);
  }
  const std::string zone = zones.empty() ? "" : zones[0].name();
  if (IsUtc(zone)) {
    calendar.set_zone("UTC");
    calendar.set_forms(v1::Calendar::FORMS_ZONED);
    notes.push_back(absl::StrFormat(
        "the column %s is stored in UTC, so its days and hours are those of "
        "UTC; for local ones, set %s",
        Quoted(feature.column()), kZoneAdvice));
    return absl::OkStatus();
  }
  if (!zone.empty()) calendar.set_zone(zone);
  // An offset does not say when the clocks change.
  if (zone.empty() || ParseOffset(zone))
    calendar.set_forms(v1::Calendar::FORMS_LOCAL);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Timestamp>> LocalTimestamps(
    Batch& batch, int column, Rows rows, const v1::Calendar& calendar) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Timestamp> timestamps,
                        batch.Timestamps(column, rows, calendar));
  const std::optional<TimeZone> zone = TimeZone::Find(CalendarZone(calendar));
  if (!zone) {
    return BadInput("the model's time zone %s is unknown; upgrade lockstep",
                    Quoted(calendar.zone()));
  }
  for (size_t i = 0; i < timestamps.size(); ++i) {
    Timestamp& timestamp = timestamps[i];
    if (!timestamp.second) continue;
    const int32_t offset =
        timestamp.offset ? zone->OffsetAt(timestamp.UnixSeconds()) : 0;
    const bool is_clear =
        timestamp.offset
            ? calendar.forms() != v1::Calendar::FORMS_LOCAL ||
                  (calendar.has_zone() && offset == timestamp.offset)
            : calendar.forms() != v1::Calendar::FORMS_ZONED;
    if (!is_clear) {
      return BadInput(
          "%s: has %s, but the training rows had %s, so its local time is in "
          "doubt; write it as they were, or train again and set %s",
          batch.Place(rows[i], column),
          ZoneText(timestamp.offset ? OffsetName(*timestamp.offset) : ""),
          ZoneText(calendar.zone()), kZoneAdvice);
    }
    if (timestamp.offset)
      timestamp = Timestamp::FromUnixSeconds(timestamp.UnixSeconds() + offset);
  }
  return timestamps;
}

}  // namespace lockstep
