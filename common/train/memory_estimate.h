// Estimates the memory that training takes, so that a worker can take its rows
// in chunks, or refuse lanes with an explanation, before the system kills it
// for using too much.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/lanes.h"
#include "common/nn/step_programs.h"
#include "proto/plan.pb.h"

namespace lockstep {

// It reads the memory plans of the job's programs, and adds the weights and the
// rows. It leaves out the process's own needs, so it is a lower bound: a job
// that it refuses would not have fitted.
class MemoryEstimate {
 public:
  static absl::StatusOr<MemoryEstimate> Of(const v1::JobSpec& job,
                                           const v1::Plan& plan);

  // How many of the job's lanes fit, in the smallest chunks, on one of `shares`
  // workers that have `limit` bytes between them.
  int MostLanes(int64_t limit, int shares) const;
  // The ResourceExhausted error for more lanes than that, with advice.
  absl::Status TooLargeError(int lanes, int64_t limit, int shares) const;

  // How much of `limit` a worker with these lanes may spend on its workspace.
  int64_t WorkspaceBytes(LaneRange held, int64_t limit) const;

 private:
  // In bytes.
  struct Needs {
    double model = 0;
    double batch = 0;  // With the activations of a chunk.
    double rows = 0;
    double workspace = 0;  // Its parts are counted in the first two.

    double total() const { return model + batch + rows; }
  };

  explicit MemoryEstimate(StepPrograms programs)
      : programs_(std::move(programs)) {}

  Needs LeastNeeds(LaneRange held) const;
  // What one of those workers may count on, if it holds that many lanes.
  double OwnLimit(int lanes, int64_t limit, int shares) const;

  StepPrograms programs_;
  int lanes_ = 1;
  int64_t batch_rows_ = 1;
  bool weighted_ = false;
  double state_floats_ = 0;
  double stored_floats_per_lane_ = 0;
};

}  // namespace lockstep
