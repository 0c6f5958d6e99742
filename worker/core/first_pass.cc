#include "worker/core/first_pass.h"

#include <algorithm>
#include <utility>

#include "common/data/scan/scan_tasks.h"
#include "common/data/spec/vocabularies.h"
#include "common/formats/id_tensors.h"
#include "glog/logging.h"
#include "worker/core/failure.h"

namespace lockstep::worker {
namespace {

// Bounds the results that wait in memory for a slow task before them.
constexpr int kTasksAheadPerWorker = 64;
constexpr int64_t kMostWaitingBytes = 256 << 20;
// Results pass through the coordinator's memory, so a message has about this
// many bytes of them at most.
constexpr size_t kMostRelayedBytes = 32 << 20;
// The second request keeps a helper busy while the leader is too busy to
// answer.
constexpr int kRequestsInFlight = 2;

}  // namespace

void FirstPassLeader::Start(int workers, Effects& effects) {
  workers_ = std::max(workers, 1);
  requests_.clear();
  std::erase_if(results_, [&](const auto& entry) {
    if (ErrorOf(entry.second).ok()) return false;
    result_bytes_ -= entry.second.ByteSizeLong();
    return true;
  });
  for (int64_t number = merged_; number < opened_; ++number) {
    if (!results_.contains(number) && !returned_.contains(number))
      unassigned_.insert(number);
  }
  // The last generation ended before the coordinator had the plan.
  if (planner_ && planner_->plan()) SendPlan(effects);
}

void FirstPassLeader::SendPlan(Effects& effects) {
  v1::Plan& plan = *effects.AddMessage().mutable_plan() = *planner_->plan();
  Safetensors ids;
  AddIdTensors(plan.encoding(), ids);
  if (ids.tensors.empty()) return;
  DetachVocabularies(*plan.mutable_encoding());
  ids_ = FileSender(ids.View(), {0}, pacing_);
  SendIds(effects);
}

void FirstPassLeader::OnTaken(const v1::Taken& taken, Effects& effects) {
  if (!ids_) return;
  ids_->OnTaken(0, taken.offset());
  SendIds(effects);
}

void FirstPassLeader::SendIds(Effects& effects) {
  for (v1::FilePiece& piece : ids_->NextPieces())
    *effects.AddMessage().mutable_ids() = std::move(piece);
}

void FirstPassLeader::KeepResult(v1::ScanResult result) {
  const int64_t number = result.number();
  if (number < merged_ || number >= opened_ || results_.contains(number))
    return;
  unassigned_.erase(number);
  returned_.erase(number);
  result_bytes_ += result.ByteSizeLong();
  results_[number] = std::move(result);
}

absl::Status FirstPassLeader::OnRequest(const v1::Relayed& request,
                                        Effects& effects) {
  for (const v1::ScanResult& result : request.results()) KeepResult(result);
  for (const int64_t number : request.returned()) {
    if (number < merged_ || number >= opened_ || results_.contains(number))
      continue;
    unassigned_.erase(number);
    returned_.insert(number);
  }
  if (request.max_tasks() > 0)
    requests_.push_back({request.rank(), request.max_tasks()});
  return Advance(effects);
}

bool FirstPassLeader::HasWork() const {
  return !planner_ || results_.contains(merged_) || !unassigned_.empty() ||
         !returned_.empty();
}

Work FirstPassLeader::TakeWork() {
  CHECK(HasWork());
  if (!planner_) return StartPlanner{};
  // Merging comes before scanning, because it opens more tasks for the helpers.
  if (!results_.contains(merged_)) {
    return ScanFiles{returned_.empty()
                         ? NextTasks(max_tasks_)
                         : std::vector{planner_->Task(*returned_.begin())}};
  }
  MergeResults merge;
  for (; results_.contains(merged_) && ErrorOf(results_[merged_]).ok();
       ++merged_) {
    merge.results.push_back(std::move(results_.extract(merged_).mapped()));
    result_bytes_ -= merge.results.back().ByteSizeLong();
  }
  CHECK(!merge.results.empty());
  return merge;
}

absl::Status FirstPassLeader::OnPlannerStarted(const Planner& planner,
                                               Effects& effects) {
  CHECK(!planner_);
  planner_ = &planner;
  return OnMerged(effects);
}

absl::Status FirstPassLeader::OnMerged(Effects& effects) {
  const int64_t end =
      std::min(planner_->tasks(), merged_ + kTasksAheadPerWorker * workers_);
  while (opened_ < end) unassigned_.insert(opened_++);
  if (planner_->plan()) {
    SendPlan(effects);
  } else {
    *effects.AddMessage().mutable_first_pass() = planner_->progress();
  }
  return Advance(effects);
}

absl::Status FirstPassLeader::OnScanned(std::vector<v1::ScanResult> results,
                                        Effects& effects) {
  for (v1::ScanResult& result : results) KeepResult(std::move(result));
  return Advance(effects);
}

absl::Status FirstPassLeader::Advance(Effects& effects) {
  // An error waits for its turn, so that the one reported is always the first
  // in the data, whichever worker was fastest.
  if (const auto next = results_.find(merged_); next != results_.end()) {
    if (absl::Status error = ErrorOf(next->second); !error.ok()) return error;
  }
  // The last task is the leader's, so that small data never crosses the
  // network.
  for (; !requests_.empty() && unassigned_.size() > 1 &&
         result_bytes_ < kMostWaitingBytes;
       requests_.pop_front()) {
    v1::Relayed& answer = *effects.AddMessage().mutable_relayed();
    answer.set_rank(requests_.front().rank);
    for (v1::ScanTask& task : NextTasks(requests_.front().max_tasks)) {
      unassigned_.erase(task.number());
      *answer.add_tasks() = std::move(task);
    }
  }
  return absl::OkStatus();
}

std::vector<v1::ScanTask> FirstPassLeader::NextTasks(int max_tasks) const {
  const size_t fair_share = (unassigned_.size() + workers_ - 1) / workers_;
  const size_t count = std::min<size_t>(max_tasks, fair_share);
  std::vector<v1::ScanTask> tasks;
  for (auto number = unassigned_.begin(); tasks.size() < count; ++number)
    tasks.push_back(planner_->Task(*number));
  return tasks;
}

FirstPassHelper::FirstPassHelper(int rank, int max_tasks, Effects& effects)
    : rank_(rank), max_tasks_(max_tasks) {
  for (int i = 0; i < kRequestsInFlight; ++i) AddRequest(effects);
}

v1::Relayed& FirstPassHelper::AddRequest(Effects& effects) const {
  v1::Relayed& request = *effects.AddMessage().mutable_relayed();
  request.set_rank(rank_);
  request.set_max_tasks(max_tasks_);
  return request;
}

void FirstPassHelper::OnAnswer(const v1::Relayed& answer) {
  assigned_.emplace_back(answer.tasks().begin(), answer.tasks().end());
}

// The tasks stay in the queue until they have results, since the work may be
// cancelled.
Work FirstPassHelper::TakeWork() const {
  CHECK(HasWork());
  return ScanFiles{assigned_.front()};
}

absl::Status FirstPassHelper::OnScanned(std::vector<v1::ScanResult> results,
                                        Effects& effects) {
  for (const v1::ScanResult& result : results) {
    if (absl::Status error = ErrorOf(result); IsLocalReadError(error))
      return error;
  }
  assigned_.pop_front();
  v1::Relayed* request = &AddRequest(effects);
  size_t bytes = 0;
  for (v1::ScanResult& result : results) {
    const size_t size = result.ByteSizeLong();
    if (size > kMostRelayedBytes) {
      request->add_returned(result.number());
      continue;
    }
    bytes += size;
    if (bytes > kMostRelayedBytes) {
      // Only the last message asks for more.
      request->clear_max_tasks();
      request = &AddRequest(effects);
      bytes = size;
    }
    *request->add_results() = std::move(result);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::worker
