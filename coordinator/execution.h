#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/kernels/lanes.h"
#include "coordinator/effects.h"
#include "coordinator/reducer.h"
#include "coordinator/run_table.h"

namespace lockstep::coordinator {

// The live side of one unfinished run: its workers and what they are doing. A
// generation either plans the run, on one worker, or trains it from the start.
class Execution {
 public:
  struct Member {
    WorkerId id;
    std::string name;
    LaneRange lanes = {0, 0};
    std::optional<v1::Outcome> outcome;
  };

  // `run` must outlive it.
  explicit Execution(const StoredRun& run) : run_(run) {}

  const StoredRun& run() const { return run_; }
  const std::vector<Member>& members() const { return members_; }

  // The fewest and the most workers that the next generation can take.
  int FewestWorkers() const;
  int MostWorkers() const;

  void Start(uint64_t generation, std::vector<Member> members,
             Effects& effects);
  void Handle(WorkerId from, v1::WorkerMessage message, Effects& effects);
  void Lose(WorkerId worker, Effects& effects);
  void End(v1::RunState state, const std::string& reason, bool bad_input,
           Effects& effects);

  // Adds what is not stored. `idle` is how many workers have nothing to do.
  void Describe(int idle, v1::Run& view) const;

 private:
  void Broadcast(v1::CoordinatorMessage message, Effects& effects) const;
  void Disband(Effects& effects);
  void Finish(Effects& effects);
  void ListLanes(
      google::protobuf::RepeatedPtrField<v1::Assignment>& list) const;

  const StoredRun& run_;
  uint64_t generation_ = 0;
  std::vector<Member> members_;
  std::optional<Reducer> reducer_;
  std::optional<v1::Progress> progress_;
  std::string model_;
  int losses_ = 0;
};

}  // namespace lockstep::coordinator
