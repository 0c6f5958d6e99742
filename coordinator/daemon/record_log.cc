#include "coordinator/daemon/record_log.h"

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// Returns an empty string for a record that is not worth a line.
std::string WhatHappened(const v1::JournalRecord& record) {
  switch (record.kind_case()) {
    case v1::JournalRecord::kSubmitted:
      return "submitted as " +
             Quoted(record.submitted().request().job().name());
    case v1::JournalRecord::kIds:
      return "stored its vocabularies";
    case v1::JournalRecord::kPlanned:
      return "planned, with " + Counted(record.planned().train_rows(), "row");
    case v1::JournalRecord::kSaved:
      return "saved " + record.saved().file();
    case v1::JournalRecord::kResumed:
      return "resumed";
    case v1::JournalRecord::kDeleted:
      return "deleted";
    case v1::JournalRecord::kIncident:
      return Printable(record.incident().text());
    case v1::JournalRecord::kStopped:
      return absl::StrCat(StateName(record.stopped().state()),
                          record.stopped().reason().empty() ? "" : ": ",
                          Printable(record.stopped().reason()));
    case v1::JournalRecord::kEpoch:
    case v1::JournalRecord::kDropped:
    case v1::JournalRecord::kUnusable:
    case v1::JournalRecord::kRewound:
    case v1::JournalRecord::KIND_NOT_SET:
      break;
  }
  return "";
}

}  // namespace

RecordLog::RecordLog(absl::Span<const v1::JournalRecord> records,
                     const Core& core) {
  for (const v1::JournalRecord& record : records) {
    const std::string what = WhatHappened(record);
    if (what.empty()) continue;
    const auto run = core.runs().all().find(record.run());
    const int64_t step =
        run == core.runs().all().end() ? 0 : core.Describe(run->second).steps();
    lines_.push_back(
        {absl::StrCat(RunName(record.run()), " step ", step, ": ", what),
         record.has_incident()});
  }
}

void RecordLog::Write(const absl::Status& stored) const {
  if (!stored.ok()) {
    LOG(ERROR) << stored.message();
    return;
  }
  for (const Line& line : lines_) {
    LOG_IF(WARNING, line.is_incident) << line.text;
    LOG_IF(INFO, !line.is_incident) << line.text;
  }
}

}  // namespace lockstep::coordinator
