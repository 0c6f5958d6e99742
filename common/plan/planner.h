// Leads the first pass, which reads a job's data once before training and makes
// the run's v1::Plan. The pass has four stages, each a kind of scan task that
// the workers share:
//
//   outline    cuts the files into pieces;
//   survey     counts the rows and classes, and detects the columns' kinds;
//   fit        gathers the statistics that the encoding needs;
//   validate   tries that encoding on data.validation.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Says which tasks there are, and makes the plan from their results. Whatever
// is wrong with the data, or with how the job fits it, is InvalidArgument here,
// so that a run with a plan can train. Not thread-safe.
class Planner {
 public:
  // Lists the files of a job that has passed CheckJob(). If `start` has an
  // encoding, the pass fits nothing: it counts and checks the rows, and adds
  // the values that the encoding lacks. The storage must outlive the planner.
  static absl::StatusOr<std::unique_ptr<Planner>> Start(
      const Storage& storage, const v1::JobSpec& job,
      const v1::ModelStart& start);
  virtual ~Planner() = default;

  // How many tasks there are so far. Merging the last one's result brings more
  // of them, or the plan.
  virtual int64_t tasks() const = 0;
  // The task must not have been merged yet.
  virtual v1::ScanTask Task(int64_t number) const = 0;
  // Takes results without errors, in the order of their numbers. After a
  // failure the planner is of no more use.
  virtual absl::Status Merge(const v1::ScanResult& result) = 0;

  virtual v1::FirstPassProgress progress() const = 0;
  // Null until the pass is done.
  virtual const v1::Plan* plan() const = 0;
};

// Does the whole first pass in this process, and tells `show` of its progress.
absl::StatusOr<v1::Plan> MakePlan(
    const Storage& storage, const v1::JobSpec& job, const v1::ModelStart& start,
    int threads, absl::FunctionRef<void(const v1::FirstPassProgress&)> show);

}  // namespace lockstep
