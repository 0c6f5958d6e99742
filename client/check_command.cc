#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands.h"
#include "client/model_report.h"
#include "common/data/row_encoder.h"

#include "client/submission.h"
#include "common/job/job_rules.h"
#include "common/model/planner.h"
#include "common/text/messages.h"

namespace lockstep::client {

absl::Status Check(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Submission submission,
                        PrepareSubmission(arguments));
  const v1::SubmitRequest& request = submission.request;
  const v1::JobSpec& job = request.job();
  const absl::StatusOr<v1::Plan> plan = MakePlan(
      job, request.has_model() ? &request.model().encoding() : nullptr);
  ABSL_RETURN_IF_ERROR(submission.job.Locate(plan.status()));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, EncodedWidth(plan->encoding())));
  const int64_t unlabelled =
      plan->train().unlabelled_rows() + plan->validation().unlabelled_rows();
  const int files =
      plan->train().files_size() + plan->validation().files_size();
  const int64_t steps = StepsPerEpoch(job, plan->train_rows());

  if (arguments.json) {
    Json object = DesignJson(job, plan->encoding(), architecture);
    object.update({{"files", files},
                   {"rows", plan->train_rows()},
                   {"validation_rows", plan->validation_rows()},
                   {"unlabelled_rows", unlabelled},
                   {"steps_per_epoch", steps},
                   {"lanes", plan->lanes()}});
    PrintJson(object);
    return absl::OkStatus();
  }
  std::cout << absl::StrFormat(
      "%s: %s for training and %s for validation; %s skipped for lack of a "
      "label.\n\n",
      Counted(files, "file"), Counted(plan->train_rows(), "row"),
      Grouped(plan->validation_rows()), Grouped(unlabelled));
  PrintDesign(job, plan->encoding(), architecture);
  std::cout << absl::StrFormat(
      "An epoch has %s of up to %s.\nWith %s, the job can use up to %s.\n",
      Counted(steps, "step"), Counted(job.batch_size(), "row"),
      Counted(plan->lanes(), "lane"), Counted(plan->lanes(), "worker"));
  return absl::OkStatus();
}

}  // namespace lockstep::client
