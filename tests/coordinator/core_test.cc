#include "coordinator/core.h"

#include "common/kernels/numerics_version.h"
#include "common/rpc/protocol.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep::coordinator {
namespace {

TEST(CoreTest, RefusesAWorkerWithOtherArithmetic) {
  v1::Hello hello;
  hello.set_protocol_version(kProtocolVersion);
  hello.set_numerics_version(kNumericsVersion + 1);
  EXPECT_THAT(Core(1).Attach(1, hello),
              FailsWith(absl::StatusCode::kFailedPrecondition, "same release"));
}

TEST(CoreTest, ChecksAJobThatNoClientChecked) {
  v1::JobSpec job = SmallJob();
  job.set_batch_size(0);
  EXPECT_THAT(Core(1).Submit(job, absl::UnixEpoch()),
              IsBadInput("batch_size: must be at least 1"));
}

TEST(CoreTest, RefusesARecordOutOfSequence) {
  Core core(1);
  ASSERT_OK_AND_ASSIGN(const Effects effects,
                       core.Submit(SmallJob(), absl::UnixEpoch()));
  ASSERT_OK(core.Apply(effects.records.at(0)));
  EXPECT_THAT(core.Apply(effects.records.at(0)),
              FailsWith(absl::StatusCode::kDataLoss, "run-1"));
}

}  // namespace
}  // namespace lockstep::coordinator
