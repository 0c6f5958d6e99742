#include "coordinator/state/run_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

constexpr size_t kIncidentsKept = 100;

bool Unlist(const std::string& file, StoredRun& run) {
  return std::erase_if(run.checkpoints, [&](const v1::Checkpoint& each) {
           return each.file() == file;
         }) > 0;
}

// Returns whether the record follows from those before it.
bool Change(const v1::JournalRecord& record, StoredRun& run) {
  switch (record.kind_case()) {
    case v1::JournalRecord::kPlanned:
      if (run.plan) return false;
      run.plan = record.planned();
      return true;
    case v1::JournalRecord::kIds:
      run.ids = record.ids();
      return true;
    case v1::JournalRecord::kEpoch:
      if (record.epoch().epoch() != std::ssize(run.history) + 1) return false;
      run.history.push_back(record.epoch());
      return true;
    case v1::JournalRecord::kSaved:
      run.checkpoints.push_back(record.saved());
      return true;
    case v1::JournalRecord::kDropped:
      return Unlist(record.dropped(), run);
    case v1::JournalRecord::kUnusable:
      if (!Unlist(record.unusable(), run)) return false;
      run.unusable_files.push_back(record.unusable());
      return true;
    case v1::JournalRecord::kStopped:
      run.stopped = record.stopped();
      return true;
    case v1::JournalRecord::kResumed:
      run.job = record.resumed();
      run.stopped.reset();
      return true;
    case v1::JournalRecord::kRewound:
      run.lineage = record.rewound();
      return true;
    case v1::JournalRecord::kIncident: {
      const int64_t before =
          run.incidents.empty() ? 0 : run.incidents.back().number();
      run.incidents.emplace_back(record.incident()).set_number(before + 1);
      if (run.incidents.size() > kIncidentsKept) run.incidents.pop_front();
      return true;
    }
    case v1::JournalRecord::kSubmitted:  // The run exists already.
    case v1::JournalRecord::kDeleted:
    case v1::JournalRecord::KIND_NOT_SET:
      break;
  }
  return false;
}

}  // namespace

const v1::Checkpoint* StoredRun::LatestFile() const {
  if (!checkpoints.empty()) return &checkpoints.back();
  return submitted.has_start() ? &submitted.start() : nullptr;
}

const v1::Checkpoint* StoredRun::LatestCheckpoint() const {
  const v1::Checkpoint* const latest = LatestFile();
  return latest && latest->has_state() ? latest : nullptr;
}

const v1::EpochReport* StoredRun::EpochOf(
    const v1::Checkpoint& checkpoint) const {
  const v1::Outcome& outcome = checkpoint.state().outcome();
  if (outcome.epochs() < 1 || outcome.epochs() > std::ssize(history))
    return nullptr;
  const v1::EpochReport& epoch = history[outcome.epochs() - 1];
  return epoch.steps() == outcome.steps() ? &epoch : nullptr;
}

std::vector<std::string> StoredRun::Files() const {
  std::vector<std::string> files = unusable_files;
  if (ids) files.push_back(ids->file());
  if (submitted.has_start()) files.push_back(submitted.start().file());
  if (submitted.request().has_upload())
    files.push_back(submitted.request().upload().file());
  for (const v1::Checkpoint& checkpoint : checkpoints)
    files.push_back(checkpoint.file());
  return files;
}

int64_t StoredRun::LastStep() const {
  CHECK(plan.has_value());
  return job.epochs() * StepsPerEpoch(job, plan->train_rows());
}

void AddRecordsOf(const StoredRun& run,
                  std::vector<v1::JournalRecord>& records) {
  const auto add = [&]() -> v1::JournalRecord& {
    records.emplace_back().set_run(run.id);
    return records.back();
  };
  const v1::SubmitRequest& request = run.submitted.request();
  *add().mutable_submitted() = run.submitted;
  if (run.ids) *add().mutable_ids() = *run.ids;
  if (run.plan && !request.has_checkpoint())
    *add().mutable_planned() = *run.plan;
  for (size_t i = request.checkpoint().history_size(); i < run.history.size();
       ++i)
    *add().mutable_epoch() = run.history[i];
  *add().mutable_resumed() = run.job;
  add().set_rewound(run.lineage);
  for (const v1::Checkpoint& checkpoint : run.checkpoints)
    *add().mutable_saved() = checkpoint;
  for (const v1::Incident& incident : run.incidents)
    *add().mutable_incident() = incident;
  if (run.stopped) *add().mutable_stopped() = *run.stopped;
}

std::string RunName(RunId id) { return absl::StrCat("run-", id); }

std::vector<v1::EpochReport> EpochsAfter(int64_t recorded,
                                         const v1::Report& report) {
  std::vector<v1::EpochReport> epochs;
  for (const v1::EpochReport& epoch : report.epochs()) {
    if (epoch.epoch() == recorded + std::ssize(epochs) + 1)
      epochs.push_back(epoch);
  }
  return epochs;
}

absl::Status RunTable::Apply(const v1::JournalRecord& record) {
  const auto found = runs_.find(record.run());
  if (record.has_submitted() && record.run() > last_id_) {
    Add(record.run(), record.submitted());
  } else if (record.has_deleted()) {
    runs_.erase(record.run());
    requests_[record.deleted()] = record.run();
    deleted_[record.run()] = record.deleted();
  } else if (found == runs_.end() || !Change(record, found->second)) {
    return absl::DataLossError(absl::StrCat(
        "a journal record of ", RunName(record.run()), " is out of sequence"));
  }
  last_id_ = std::max(last_id_, record.run());
  return absl::OkStatus();
}

void RunTable::Add(RunId id, const v1::Submitted& submitted) {
  const v1::SubmitRequest& request = submitted.request();
  StoredRun& run = runs_[id] = {.id = id,
                                .submitted = submitted,
                                .job = request.job(),
                                .lineage = submitted.lineage()};
  if (request.has_checkpoint()) {
    run.plan = request.checkpoint().plan();
    run.history.assign(request.checkpoint().history().begin(),
                       request.checkpoint().history().end());
  }
  requests_[request.request_id()] = id;
}

std::set<std::string> RunTable::Files() const {
  std::set<std::string> files;
  for (const auto& [id, run] : runs_) {
    for (const std::string& file : run.Files()) files.insert(file);
  }
  return files;
}

std::vector<v1::JournalRecord> RunTable::Deleted() const {
  std::vector<v1::JournalRecord> records;
  for (const auto& [id, request] : deleted_) {
    records.emplace_back().set_run(id);
    records.back().set_deleted(request);
  }
  return records;
}

absl::StatusOr<const StoredRun*> RunTable::Find(std::string_view name) const {
  std::vector<std::string> ids;
  const StoredRun* named = nullptr;
  for (const auto& [id, run] : runs_) {
    ids.push_back(RunName(id));
    if (ids.back() == name) return &run;
    if (run.job.name() == name) named = &run;
  }
  if (named) return named;
  return absl::NotFoundError(absl::StrFormat(
      "there is no run %s; %s", Quoted(name),
      ids.empty() ? "there are none" : "the runs are " + QuotedList(ids)));
}

std::optional<RunId> RunTable::FindRequest(
    const std::string& request_id) const {
  const auto found = requests_.find(request_id);
  if (request_id.empty() || found == requests_.end()) return std::nullopt;
  return found->second;
}

}  // namespace lockstep::coordinator
