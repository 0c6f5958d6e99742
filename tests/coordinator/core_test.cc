#include "coordinator/core/core.h"

#include "common/base/numerics_version.h"
#include "common/protocol/protocol.h"
#include "coordinator/scheduling/shares.h"
#include "coordinator/state/run_commands.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;

v1::SubmitRequest Request(const std::string& id) {
  v1::SubmitRequest request;
  *request.mutable_job() = SmallJob();
  request.set_request_id(id);
  return request;
}

absl::StatusOr<Effects> Submit(Core& core, const v1::SubmitRequest& request) {
  return SubmitRun(core.runs(), request, nullptr, core.context());
}

TEST(CoreTest, RefusesAWorkerWithOtherArithmetic) {
  v1::Hello hello;
  hello.set_protocol_version(kProtocolVersion);
  hello.set_numerics_version(kNumericsVersion + 1);
  EXPECT_THAT(Core({}).Attach(1, hello),
              FailsWith(absl::StatusCode::kFailedPrecondition, "same release"));
}

TEST(CoreTest, ChecksAJobThatNoClientChecked) {
  Core core({});
  v1::SubmitRequest request = Request("a");
  request.mutable_job()->set_batch_size(0);
  EXPECT_THAT(Submit(core, request),
              IsBadInput("batch_size: must be at least 1"));
}

TEST(CoreTest, RefusesARecordOutOfSequence) {
  Core core({});
  ASSERT_OK_AND_ASSIGN(const Effects effects, Submit(core, Request("a")));
  ASSERT_OK(core.Apply(effects.records.at(0)));
  EXPECT_THAT(core.Apply(effects.records.at(0)),
              FailsWith(absl::StatusCode::kDataLoss, "run-1"));
}

TEST(CoreTest, ADeletedRunKeepsItsIdAndItsRequestToItself) {
  Core core({});
  v1::JournalRecord tombstone;
  tombstone.set_run(4);
  tombstone.set_deleted("a");
  ASSERT_OK(core.Apply(tombstone));
  EXPECT_TRUE(Submit(core, Request("a"))->empty());
  EXPECT_EQ(Submit(core, Request("b"))->records.at(0).run(), 5);
}

TEST(CoreTest, WorkersAreSharedOldestFirst) {
  const Demand any = {.most = 8};
  const Demand pinned = {.fewest = 3, .asked = 3, .most = 3};
  EXPECT_THAT(ShareWorkers({any, any}, 1), ElementsAre(1, 0));
  EXPECT_THAT(ShareWorkers({any, {.most = 0}, any}, 5), ElementsAre(3, 0, 2));
  EXPECT_THAT(ShareWorkers({{.most = 2}, any}, 20), ElementsAre(2, 8));
  EXPECT_THAT(ShareWorkers({pinned, any}, 2), ElementsAre(0, 2));
  EXPECT_THAT(ShareWorkers({pinned, any}, 3), ElementsAre(3, 0));
  EXPECT_THAT(ShareWorkers({any, pinned}, 6), ElementsAre(3, 3));
}

}  // namespace
}  // namespace lockstep::coordinator
