#include "common/data/features/local_time.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/cells/time_zone.h"

namespace lockstep {
namespace {

constexpr std::string_view kAdvice =
    "data.time_zone to the zone in which the rows happened, such as "
    "Europe/Berlin or UTC";

std::string ZoneText(const std::string& zone) {
  return zone.empty() ? "no time zone" : "the time zone " + Printable(zone);
}

bool IsUtc(const std::string& zone) {
  return ParseOffset(zone) == 0 || zone == "Etc/UTC";
}

}  // namespace

absl::Status ChooseClock(const v1::ColumnEvidence& evidence,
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
        ZoneText(zones[0].name()), kAdvice);
  }
  const std::string zone = zones.empty() ? "" : zones[0].name();
  if (IsUtc(zone)) {
    calendar.set_zone("UTC");
    calendar.set_forms(v1::Calendar::FORMS_ZONED);
    notes.push_back(absl::StrFormat(
        "the column %s is stored in UTC, so its days and hours are those of "
        "UTC; for local ones, set %s",
        Quoted(feature.column()), kAdvice));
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
  ABSL_ASSIGN_OR_RETURN(std::vector<Timestamp> moments,
                        batch.Timestamps(column, rows, calendar));
  const std::optional<TimeZone> zone =
      TimeZone::Find(calendar.has_zone() ? calendar.zone() : "UTC");
  if (!zone) {
    return BadInput("the model's time zone %s is unknown; upgrade lockstep",
                    Quoted(calendar.zone()));
  }
  for (size_t i = 0; i < moments.size(); ++i) {
    Timestamp& moment = moments[i];
    if (!moment.second) continue;
    const int32_t offset =
        moment.offset ? zone->OffsetAt(moment.UnixSeconds()) : 0;
    const bool placed =
        moment.offset ? calendar.forms() != v1::Calendar::FORMS_LOCAL ||
                            (calendar.has_zone() && offset == moment.offset)
                      : calendar.forms() != v1::Calendar::FORMS_ZONED;
    if (!placed) {
      return BadInput(
          "%s: has %s, but the training rows had %s, so its local time is in "
          "doubt; write it as they were, or train again and set %s",
          batch.Place(rows[i], column),
          ZoneText(moment.offset ? OffsetName(*moment.offset) : ""),
          ZoneText(calendar.zone()), kAdvice);
    }
    if (moment.offset)
      moment = Timestamp::FromUnixSeconds(moment.UnixSeconds() + offset);
  }
  return moments;
}

}  // namespace lockstep
