// Which workers are in one run, how many lanes each holds, and how many workers
// the run could use.
//
// A *member* takes part in the current generation, and its index is its rank.
// Rank 0 is the *leader*, which reports progress and sends the checkpoints. A
// *spare* belongs to the run but holds no lanes, because the run is faster
// without it. Every halt makes the spares members again.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "coordinator/scheduling/capacities.h"
#include "coordinator/scheduling/placement.h"
#include "coordinator/scheduling/shares.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// Keeps Worker::run up to date: it names this run for exactly the members and
// the spares. Sends no messages.
class Membership {
 public:
  // Both must outlive it. A worker must be removed before it is destroyed.
  Membership(const StoredRun& run, const WorkerTable& workers)
      : run_(run), workers_(workers) {}

  const std::vector<Worker*>& members() const { return members_; }
  const std::vector<Worker*>& spares() const { return spares_; }
  int size() const { return members_.size() + spares_.size(); }
  bool empty() const { return size() == 0; }
  // The members, and then the spares.
  std::vector<WorkerId> Ids() const;
  // Counts the members and spares that are able and willing to go on.
  int Staying() const;

  // The worker must be idle.
  void AddMember(Worker& worker);
  void AddSpare(Worker& worker);
  // The worker must be in the run. Returns whether it was a member.
  bool Remove(Worker& worker);
  // Makes the members from rank `keep` on idle, and returns them.
  std::vector<Worker*> ReleaseAllBut(int keep);

  // At a halt: takes all lanes back, and makes the spares members.
  void Regroup();
  // `ranking` must list each member once.
  void Rank(absl::Span<const WorkerId> ranking);
  // Gives out consecutive ranges of lanes in the order of rank, and returns
  // them. `lanes` must name the first members. The others become spares.
  std::vector<LaneRange> AssignLanes(const LaneAssignment& lanes);
  int LanesOf(const Worker& worker) const;
  // The last assignment, which outlasts its generation for clients to see.
  const google::protobuf::RepeatedPtrField<v1::Assignment>& last_assignment()
      const {
    return last_assignment_;
  }

  Capacities& capacities() { return capacities_; }
  // How many of this run's lanes the worker can hold, as far as is known.
  int CapacityOf(const Worker& worker) const;

  // How many workers the run needs and can use, if it is active.
  Demand demand() const;
  // Explains to the user why an active run has no workers.
  std::string WhyWaiting() const;

 private:
  int MostWorkers() const;
  bool HasStarted() const;

  const StoredRun& run_;
  const WorkerTable& workers_;
  std::vector<Worker*> members_;
  std::vector<Worker*> spares_;
  LaneAssignment lanes_;
  google::protobuf::RepeatedPtrField<v1::Assignment> last_assignment_;
  Capacities capacities_;
};

}  // namespace lockstep::coordinator
