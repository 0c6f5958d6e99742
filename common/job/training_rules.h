// The rules for a job's metrics, optimizer and schedules. Errors have the form
// that key_names.h describes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/job.pb.h"
#include "proto/model.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The part of CheckJob() that covers those keys.
absl::Status CheckTraining(const v1::JobSpec& job);

// The part of that without which the optimizer cannot be built.
absl::Status CheckCurves(const v1::TorchOptimizer& optimizer);

// Refuses a job with a whole epoch after its learning rate has reached 0, or
// that outlasts one of its optimizer's curves. It needs the plan to know how
// many steps an epoch has.
absl::Status CheckScheduleLength(const v1::JobSpec& job, const v1::Plan& plan);

// With two classes, the index of the one that precision, recall and f1 are
// about.
inline int PositiveIndex(const v1::Label& label) {
  const auto& classes = label.classes().values();
  return label.has_positive_class() && !classes.empty() &&
                 classes[0] == label.positive_class()
             ? 0
             : 1;
}

// The plan's notes, followed by warnings about settings that may keep the model
// from learning. Those are not stored in the plan, because `epochs` can change
// after it is made.
std::vector<std::string> AllNotes(const v1::JobSpec& job, const v1::Plan& plan);

// The options of a cosine or a linear decay, or null for any other schedule.
inline const v1::Decay* DecayIn(const v1::Schedule& schedule) {
  return schedule.has_cosine()   ? &schedule.cosine()
         : schedule.has_linear() ? &schedule.linear()
                                 : nullptr;
}

// Calls `visit` with the options of the job's optimizer, which is Adam unless
// the job names another.
template <typename Visit>
auto VisitOptimizer(const v1::Optimizer& optimizer, const Visit& visit) {
  switch (optimizer.kind_case()) {
    case v1::Optimizer::kSgd:
      return visit(optimizer.sgd());
    case v1::Optimizer::kAdadelta:
      return visit(optimizer.adadelta());
    case v1::Optimizer::kRmsprop:
      return visit(optimizer.rmsprop());
    case v1::Optimizer::kAdagrad:
      return visit(optimizer.adagrad());
    case v1::Optimizer::kTorch:
      return visit(optimizer.torch());
    case v1::Optimizer::kAdamw:
      return visit(optimizer.adamw());
    case v1::Optimizer::kAdam:
    case v1::Optimizer::KIND_NOT_SET:
      break;
  }
  return visit(optimizer.adam());
}

}  // namespace lockstep
