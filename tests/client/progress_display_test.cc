#include "client/display/progress_display.h"

#include <sstream>

#include "gmock/gmock.h"

namespace lockstep::client {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

v1::Run QuarterDone() {
  v1::Run run;
  run.set_state(v1::RUN_STATE_RUNNING);
  run.add_workers();
  run.set_target_epochs(2);
  run.set_steps_per_epoch(200);
  run.set_rows_per_step(500);
  run.set_steps(100);
  run.set_loss(0.5);
  run.set_rows_per_second(2000);
  return run;
}

TEST(ProgressDisplayTest, ABarShowsLossSpeedAndTimeLeftWithinTheWidth) {
  std::ostringstream out;
  ProgressDisplay display(out, 70);
  display.Show(QuarterDone(), absl::UnixEpoch());
  EXPECT_THAT(out.str(), EndsWith("\repoch 1/2 [===         ] 25%  loss 0.5000 "
                                  " 2,000 rows/s  0:01:15 left\033[K"));
}

TEST(ProgressDisplayTest, ALogGetsAPlainLineEveryTenSeconds) {
  std::ostringstream out;
  ProgressDisplay display(out, 0);
  display.Show(QuarterDone(), absl::FromUnixSeconds(0));
  display.Show(QuarterDone(), absl::FromUnixSeconds(9));
  EXPECT_THAT(out.str(), Not(HasSubstr("loss")));
  display.Show(QuarterDone(), absl::FromUnixSeconds(10));
  EXPECT_THAT(
      out.str(),
      EndsWith(
          "\nepoch 1/2  step 100  loss 0.5000  2,000 rows/s  0:01:15 left\n"));
}

TEST(ProgressDisplayTest, AnEpochOfSeveralOutputsStaysShort) {
  v1::Run run = QuarterDone();
  v1::EpochReport& epoch = *run.add_history();
  epoch.set_epoch(1);
  for (const std::string prefix : {"", "val_"}) {
    for (const char* name : {"loss", "a_loss", "a_auc", "a_f1", "b_loss",
                             "b_mae", "b_mse", "b_r2"})
      epoch.add_metrics()->set_name(prefix + name);
  }
  std::ostringstream out;
  ProgressDisplay(out, 0).Show(run, absl::UnixEpoch());
  EXPECT_THAT(out.str(),
              HasSubstr("epoch 1/2  loss 0.0000  val_loss 0.0000  val_a_auc "
                        "0.0000  val_a_f1 0.0000  val_b_mae 0.0000  val_b_mse "
                        "0.0000  ...\n"));
}

}  // namespace
}  // namespace lockstep::client
