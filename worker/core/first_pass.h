// The workers' side of the first pass, which reads a run's data once to make
// its plan. A Planner (common/plan) cuts the pass into numbered tasks.
//
// The worker of rank 0 is the leader, and the others are helpers. A helper asks
// for tasks, does them, and returns the results with its next request. The
// leader answers the requests, does tasks itself in between, and merges all
// results in the order of their numbers, so the plan does not depend on who did
// what. The coordinator relays the messages.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "common/plan/planner.h"
#include "common/protocol/file_pieces.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"
#include "worker/core/work.h"

namespace lockstep::worker {

// It lasts through generations, so losing a helper costs only the tasks that
// were under way. An error is that of the first task that failed. After
// Aborted, the next generation does that task again. After any other error the
// pass cannot go on.
class FirstPassLeader {
 public:
  // `max_tasks` is how many tasks this worker can do at once.
  FirstPassLeader(int max_tasks, FilePacing pacing)
      : max_tasks_(max_tasks), pacing_(pacing) {}

  // Begins a generation of so many workers, and takes back every task that has
  // no result.
  void Start(int workers, Effects& effects);
  absl::Status OnRequest(const v1::Relayed& request, Effects& effects);
  void OnTaken(const v1::Taken& taken, Effects& effects);

  bool HasWork() const;
  // Returns StartPlanner, MergeResults or ScanFiles. Requires HasWork().
  Work TakeWork();
  absl::Status OnPlannerStarted(const Planner& planner, Effects& effects);
  absl::Status OnMerged(Effects& effects);
  absl::Status OnScanned(std::vector<v1::ScanResult> results, Effects& effects);

 private:
  struct Request {
    int rank = 0;
    int max_tasks = 0;
  };

  // Fails if the next result to merge is an error, and else answers as many
  // requests as it can.
  absl::Status Advance(Effects& effects);
  // The first unassigned tasks, but no more than one worker's fair share.
  std::vector<v1::ScanTask> NextTasks(int max_tasks) const;

  void KeepResult(v1::ScanResult result);
  void SendPlan(Effects& effects);
  void SendIds(Effects& effects);

  const int max_tasks_;
  const FilePacing pacing_;
  int workers_ = 1;
  std::deque<Request> requests_;  // Those not answered yet.

  const Planner* planner_ = nullptr;
  // Each task from `merged_` to before `opened_` is unassigned, is with a
  // helper, was returned by one, or has a result.
  int64_t merged_ = 0;
  int64_t opened_ = 0;
  std::set<int64_t> unassigned_;
  std::set<int64_t> returned_;
  std::map<int64_t, v1::ScanResult> results_;
  int64_t result_bytes_ = 0;

  std::optional<FileSender> ids_;  // The plan's vocabularies, on their way.
};

// It lasts for one generation.
class FirstPassHelper {
 public:
  // Asks for its first tasks. `max_tasks` is how many it can do at once.
  FirstPassHelper(int rank, int max_tasks, Effects& effects);

  void OnAnswer(const v1::Relayed& answer);

  bool HasWork() const { return !assigned_.empty(); }
  // Returns ScanFiles. Requires HasWork().
  Work TakeWork() const;
  // Sends the results to the leader. It fails instead if a task's error is this
  // worker's own, which the leader would report under the wrong name.
  absl::Status OnScanned(std::vector<v1::ScanResult> results, Effects& effects);

 private:
  v1::Relayed& AddRequest(Effects& effects) const;

  const int rank_;
  const int max_tasks_;
  std::deque<std::vector<v1::ScanTask>> assigned_;  // One for each answer.
};

}  // namespace lockstep::worker
