#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/plan/planner.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Messages for the coordinator. Pieces of a checkpoint may be sent after later
// messages, so that training need not wait for them.
using Replies = std::vector<v1::WorkerMessage>;

// One job's files, as this worker sees them. A call may take long, and returns
// Cancelled if a newer order is waiting.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // The scanner must outlive it.
  virtual absl::StatusOr<std::unique_ptr<Planner>> NewPlanner() = 0;
  virtual absl::StatusOr<std::vector<v1::ScanResult>> Scan(
      absl::Span<const v1::ScanTask> tasks) = 0;
  // How many tasks it can do at once.
  virtual int room() const = 0;
};

// One worker's part in a first pass. Helpers ask the leader for tasks, and the
// leader does the rest. It keeps its results through new generations, so only
// its own loss costs more than the tasks under way. The messages that it makes
// lack their generation.
class FirstPass {
 public:
  FirstPass(uint64_t lineage, std::unique_ptr<Scanner> scanner)
      : lineage_(lineage), scanner_(std::move(scanner)) {}

  uint64_t lineage() const { return lineage_; }

  // Starts a generation.
  void Join(const v1::PlanOrder& order, Replies& replies);
  void Take(const v1::Relayed& message);

  bool HasWork() const;
  // After any error but Cancelled or Aborted, the pass cannot go on.
  absl::Status Work(Replies& replies);

 private:
  absl::Status Help(Replies& replies);
  absl::Status MergeResults(Replies& replies);
  bool Deal(Replies& replies);
  absl::Status ScanOwn();
  // The first of the open tasks, but no more than a fair share of them.
  std::vector<v1::ScanTask> Share(int room) const;
  void Ask(std::vector<v1::ScanResult> results, Replies& replies) const;

  const uint64_t lineage_;
  const std::unique_ptr<Scanner> scanner_;
  int place_ = 0;
  int workers_ = 1;
  // A helper's tasks, or the leader's requests for them.
  std::deque<v1::Relayed> waiting_;

  // The leader's. Tasks from `merged_` to before `opened_` are open, under way
  // or among the results.
  std::unique_ptr<Planner> planner_;
  int64_t merged_ = 0;
  int64_t opened_ = 0;
  std::set<int64_t> open_;
  std::map<int64_t, v1::ScanResult> results_;
  bool plan_sent_ = false;
};

}  // namespace lockstep::worker
