#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Leads the first pass over a checked job's data: it says which tasks there
// are, and makes the plan from their results. Whatever is wrong with the data,
// or with how the job fits it, is InvalidArgument here, so that a run with a
// plan can train.
class Planner {
 public:
  // Lists the files. With an `inherited` encoding, the pass only counts and
  // checks the rows. The storage must outlive the planner.
  static absl::StatusOr<std::unique_ptr<Planner>> Start(
      const Storage& storage, const v1::JobSpec& job,
      const v1::Encoding* inherited);
  virtual ~Planner() = default;

  // How many there are so far. Merging the last one brings more, or the plan.
  virtual int64_t tasks() const = 0;
  // Of one that is not merged yet.
  virtual v1::ScanTask Task(int64_t number) const = 0;
  // Takes results without errors, in the order of their numbers.
  virtual absl::Status Merge(const v1::ScanResult& result) = 0;

  virtual v1::FirstPassProgress progress() const = 0;
  // Null until it is made.
  virtual const v1::Plan* plan() const = 0;
};

// The whole first pass, in this process.
absl::StatusOr<v1::Plan> MakePlan(
    const Storage& storage, const v1::JobSpec& job,
    const v1::Encoding* inherited, int threads,
    absl::FunctionRef<void(const v1::FirstPassProgress&)> show);

}  // namespace lockstep
