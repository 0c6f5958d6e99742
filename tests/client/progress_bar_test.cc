#include "client/display/progress_bar.h"

#include <sstream>

#include "gmock/gmock.h"

namespace lockstep::client {
namespace {

TEST(ProgressBarTest, ALineTakesThePlaceOfTheBar) {
  std::ostringstream out;
  {
    ProgressBar bar(out, 20);
    bar.ShowStage("read", 0.5, absl::UnixEpoch());
    bar.PrintLine("done");
  }
  EXPECT_EQ(out.str(), "\rread [====    ] 50%\033[K\r\033[Kdone\n");
}

TEST(ProgressBarTest, AShortStageLeavesNothingInALog) {
  std::ostringstream out;
  ProgressBar bar(out, 0);
  bar.ShowStage("read", 0.1, absl::FromUnixSeconds(100));
  bar.ShowStage("read", 0.4, absl::FromUnixSeconds(109));
  EXPECT_EQ(out.str(), "");
  bar.ShowStage("read", 0.5, absl::FromUnixSeconds(110));
  EXPECT_EQ(out.str(), "read  50%\n");
}

}  // namespace
}  // namespace lockstep::client
