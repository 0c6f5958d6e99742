#include "worker/core/first_pass.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/data/paths/data_roots.h"
#include "common/data/scan/scan_tasks.h"

namespace lockstep::worker {
namespace {

// Bounds the results that wait for a slow task before them.
constexpr int kTasksAheadPerWorker = 64;

}  // namespace

void FirstPass::Join(const v1::PlanOrder& order, Replies& replies) {
  place_ = order.place();
  workers_ = order.workers();
  waiting_.clear();
  plan_sent_ = false;
  std::erase_if(results_,
                [](const auto& entry) { return entry.second.has_error(); });
  for (int64_t number = merged_; number < opened_; ++number) {
    if (!results_.contains(number)) open_.insert(number);
  }
  // The second keeps it busy while the leader is.
  for (int i = 0; place_ > 0 && i < 2; ++i) Ask({}, replies);
}

void FirstPass::Ask(std::vector<v1::ScanResult> results,
                    Replies& replies) const {
  v1::Relayed& request = *replies.emplace_back().mutable_relayed();
  request.set_place(place_);
  request.set_room(scanner_->room());
  for (v1::ScanResult& result : results)
    *request.add_results() = std::move(result);
}

void FirstPass::Take(const v1::Relayed& message) {
  for (const v1::ScanResult& result : message.results()) {
    if (result.number() >= merged_) results_.emplace(result.number(), result);
  }
  waiting_.emplace_back(message).clear_results();
}

bool FirstPass::HasWork() const {
  if (place_ > 0) return !waiting_.empty();
  return !planner_ || results_.contains(merged_) || !open_.empty() ||
         (planner_->plan() && !plan_sent_);
}

absl::Status FirstPass::Work(Replies& replies) {
  if (place_ > 0) return Help(replies);
  if (open_.empty() || results_.contains(merged_)) return MergeResults(replies);
  // Dealing is a piece of work of its own, so that the tasks go out at once.
  return Deal(replies) ? absl::OkStatus() : ScanOwn();
}

absl::Status FirstPass::Help(Replies& replies) {
  const auto& tasks = waiting_.front().tasks();
  ABSL_ASSIGN_OR_RETURN(
      std::vector<v1::ScanResult> results,
      scanner_->Scan(std::vector(tasks.begin(), tasks.end())));
  // The leader would report it as its own.
  for (const v1::ScanResult& result : results) {
    absl::Status error = ErrorOf(result);
    if (DataRoots::IsRefusal(error.message()) ||
        absl::IsResourceExhausted(error))
      return error;
  }
  waiting_.pop_front();
  Ask(std::move(results), replies);
  return absl::OkStatus();
}

absl::Status FirstPass::MergeResults(Replies& replies) {
  if (!planner_) {
    ABSL_ASSIGN_OR_RETURN(planner_, scanner_->NewPlanner());
  }
  for (; results_.contains(merged_); ++merged_) {
    const v1::ScanResult result = std::move(results_.extract(merged_).mapped());
    ABSL_RETURN_IF_ERROR(ErrorOf(result));
    ABSL_RETURN_IF_ERROR(planner_->Merge(result));
  }
  while (opened_ <
         std::min(planner_->tasks(), merged_ + kTasksAheadPerWorker * workers_))
    open_.insert(opened_++);
  if (planner_->plan()) {
    *replies.emplace_back().mutable_plan() = *planner_->plan();
    plan_sent_ = true;
  } else {
    *replies.emplace_back().mutable_first_pass() = planner_->progress();
  }
  return absl::OkStatus();
}

std::vector<v1::ScanTask> FirstPass::Share(int room) const {
  const size_t count =
      std::min<size_t>(room, (open_.size() + workers_ - 1) / workers_);
  std::vector<v1::ScanTask> tasks;
  for (auto number = open_.begin(); tasks.size() < count; ++number)
    tasks.push_back(planner_->Task(*number));
  return tasks;
}

bool FirstPass::Deal(Replies& replies) {
  const size_t requests = waiting_.size();
  // The last task is the leader's, so that small data never crosses the
  // network.
  for (; !waiting_.empty() && open_.size() > 1; waiting_.pop_front()) {
    v1::Relayed& answer = *replies.emplace_back().mutable_relayed();
    answer.set_place(waiting_.front().place());
    for (v1::ScanTask& task : Share(waiting_.front().room())) {
      open_.erase(task.number());
      *answer.add_tasks() = std::move(task);
    }
  }
  return waiting_.size() < requests;
}

absl::Status FirstPass::ScanOwn() {
  ABSL_ASSIGN_OR_RETURN(std::vector<v1::ScanResult> results,
                        scanner_->Scan(Share(scanner_->room())));
  for (v1::ScanResult& result : results) {
    open_.erase(result.number());
    results_[result.number()] = std::move(result);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::worker
