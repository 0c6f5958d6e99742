// The coordinator's protocol, as short stories. tests/simulation tries the same
// core with real workers and random faults.
#include <memory>

#include "common/tensors/safetensors.h"
#include "tests/coordinator/script.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ScenarioTest : public Script {
 protected:
  ScenarioTest() { Restart(); }

  // Only the journal and the files survive.
  void Restart() {
    core_ = std::make_unique<Core>(CoreOptions{.process_id = ++starts_,
                                               .all_workers = true,
                                               .reduce = Reduce::kCoordinator});
    for (const v1::JournalRecord& record : journal_)
      ASSERT_OK(core_->Apply(record));
    Tell([&](Core& core) { return core.Tick(now_); });
  }

  // Only the workers that are `alive` send heartbeats.
  void Wait(int seconds, const std::vector<WorkerId>& alive,
            bool working = false) {
    v1::WorkerMessage heartbeat;
    heartbeat.mutable_heartbeat()->set_worked(working);
    for (int i = 0; i < seconds; ++i) {
      for (const WorkerId worker : alive) Say(worker, heartbeat);
      Tell([&](Core& core) { return core.Tick(now_ += absl::Seconds(1)); });
    }
  }

  // The workers agree on a checkpoint while they train, and the first sends it.
  void SaveCheckpoint(const std::vector<WorkerId>& workers, int64_t steps) {
    for (const WorkerId worker : workers)
      Report(worker, StateAt(steps), /*saving=*/true);
    SendCheckpoint(workers[0], StateAt(steps));
    FinishDiskWork();
    ASSERT_THAT(Heard(workers[0]), ElementsAre("saved"));
  }

  absl::Status Change(
      absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) override {
    absl::StatusOr<Effects> effects = decide(*core_);
    return effects.ok() ? CarryOut(*std::move(effects), *core_, *this)
                        : effects.status();
  }

  void Receive(WorkerId worker, v1::WorkerMessage message) override {
    Tell([&](Core& core) { return core.Handle(worker, message); });
  }

 private:
  std::unique_ptr<Core> core_;
  uint32_t starts_ = 0;
  absl::Time now_ = absl::FromUnixSeconds(1'000'000);
};

TEST_F(ScenarioTest, ARunIsPlannedTrainedSavedAndDelivered) {
  ASSERT_OK(Submit());
  EXPECT_EQ(View().reason(), "needs 1 worker, and the cluster has 0");
  Attach(1);
  HaltEmpty(1);
  EXPECT_THAT(Heard(1), ElementsAre("halt", "plan"));

  v1::WorkerMessage planned;
  *planned.mutable_plan() = ScriptPlan();
  Say(1, planned);
  HaltEmpty(1);
  EXPECT_THAT(Heard(1), ElementsAre("halt", "train lanes 0-3 from seed"));

  Report(1, StateAt(30));
  HaltWith(1, StateAt(30));
  EXPECT_THAT(Heard(1), ElementsAre("halt", "save"));
  SendCheckpoint(1, StateAt(30));
  EXPECT_EQ(View().state(), v1::RUN_STATE_RUNNING) << "the file is not synced";
  FinishDiskWork();
  EXPECT_EQ(View().state(), v1::RUN_STATE_SUCCEEDED);
  EXPECT_THAT(Heard(1), ElementsAre("forget"));
  EXPECT_EQ(RecordedEpochs(), 3);
}

TEST_F(ScenarioTest, AWorkerIsLostMidStepAndItsLanesAreReassigned) {
  StartRun({1, 2});
  SendPart(1, /*round=*/0, 1);
  Kill(2);
  EXPECT_THAT(Incidents(),
              ElementsAre("worker w2 died or was cut off, holding 2 lanes"));
  EXPECT_THAT(Heard(1), ElementsAre("halt"));

  HaltWith(1, StateAt(7));
  EXPECT_THAT(Heard(1), ElementsAre("train lanes 0-3 from own state"));
  EXPECT_THAT(files_, IsEmpty()) << "nobody needed a checkpoint";
}

TEST_F(ScenarioTest, AWorkerThatFallsSilentCountsAsLost) {
  StartRun({1, 2});
  Wait(11, /*alive=*/{1});
  EXPECT_THAT(Incidents(),
              ElementsAre("worker w2 fell silent for 10s, holding 2 lanes"));
  EXPECT_THAT(Heard(2), ElementsAre("hang up"));
  EXPECT_THAT(Heard(1), ElementsAre("halt"));
}

TEST_F(ScenarioTest, ANewcomerGetsTheStateThroughACheckpoint) {
  StartRun({1});
  Attach(2);
  HaltWith(1, StateAt(7));
  HaltEmpty(2);
  EXPECT_THAT(Heard(1), ElementsAre("halt", "save"));

  SendCheckpoint(1, StateAt(7));
  FinishDiskWork();
  EXPECT_THAT(Heard(1), ElementsAre("train lanes 0-1 from own state"));
  EXPECT_THAT(Heard(2), ElementsAre("halt", "train lanes 2-3 from checkpoint",
                                    "file: step 7"));
}

TEST_F(ScenarioTest, AWorkerThatIsToldToStopHandsItsStateOverFirst) {
  StartRun({1});
  v1::WorkerMessage leaving;
  leaving.mutable_heartbeat()->set_leaving(true);
  Say(1, leaving);
  HaltWith(1, StateAt(7));
  SendCheckpoint(1, StateAt(7));
  EXPECT_THAT(Heard(1), ElementsAre("halt", "save"));

  FinishDiskWork();
  EXPECT_THAT(Heard(1), ElementsAre("forget", "hang up"));
  EXPECT_EQ(View().state(), v1::RUN_STATE_WAITING);
  EXPECT_EQ(View().steps(), 7);
}

TEST_F(ScenarioTest, ReplicasDisagreeAndEvenTheMajorityGoesBack) {
  StartRun({1, 2, 3});
  SaveCheckpoint({1, 2, 3}, 5);
  Report(1, StateAt(10));
  Report(2, StateAt(10, "with a flipped bit"));
  Report(3, StateAt(10));
  EXPECT_THAT(
      Incidents(),
      ElementsAre("worker w2 diverged from the others by step 10; going "
                  "back to the last checkpoint"));

  for (const WorkerId worker : {1, 2, 3}) HaltWith(worker, StateAt(11));
  FinishDiskWork();
  EXPECT_THAT(Heard(1), ElementsAre("halt", "train lanes 0-1 from checkpoint",
                                    "file: step 5"));
  EXPECT_THAT(Heard(2), ElementsAre("halt", "forget"));
  EXPECT_EQ(RecordedEpochs(), 0);
}

TEST_F(ScenarioTest, ACheckpointIsNotWrittenUntilAllReplicasAgreeOnIt) {
  StartRun({1, 2});
  Report(1, StateAt(5), /*saving=*/true);
  SendCheckpoint(1, StateAt(5));
  FinishDiskWork();
  EXPECT_THAT(files_, IsEmpty());

  Report(2, StateAt(5), /*saving=*/true);
  FinishDiskWork();
  EXPECT_EQ(files_.size(), 1);
}

TEST_F(ScenarioTest, TheRetryBudgetRunsOutOnAStepThatKillsEveryWorker) {
  StartRun({1});
  for (WorkerId worker = 1; worker < 5; ++worker) {
    Kill(worker);
    Attach(worker + 1);
    HaltEmpty(worker + 1);
  }
  EXPECT_EQ(View().state(), v1::RUN_STATE_RUNNING);
  Kill(5);
  EXPECT_EQ(View().state(), v1::RUN_STATE_FAILED);
  EXPECT_THAT(View().reason(), HasSubstr("gave up after 5 tries"));

  Attach(6);
  EXPECT_THAT(Heard(6), IsEmpty()) << "the next worker is spared";
}

TEST_F(ScenarioTest, ARunThatGetsFurtherEachTimeNeverGivesUp) {
  StartRun({1});
  for (WorkerId worker = 1; worker < 9; ++worker) {
    ReportProgress(worker, /*steps=*/worker);
    Kill(worker);
    Attach(worker + 1);
    HaltEmpty(worker + 1);
  }
  EXPECT_EQ(View().state(), v1::RUN_STATE_RUNNING);
}

TEST_F(ScenarioTest, ARestartedCoordinatorTakesTheNewestStateThatAnyoneHas) {
  StartRun({1, 2});
  SaveCheckpoint({1, 2}, 5);
  Restart();
  Attach(1);
  Attach(2);
  // Only w2 got the last sum before the crash.
  HaltWith(1, StateAt(12));
  HaltWith(2, StateAt(13));
  EXPECT_EQ(RecordedEpochs(), 1) << "the journal catches up with the workers";
  EXPECT_THAT(Heard(2), ElementsAre("halt", "save"));

  SendCheckpoint(2, StateAt(13));
  FinishDiskWork();
  EXPECT_THAT(Heard(2), ElementsAre("train lanes 0-1 from own state"));
  EXPECT_EQ(Heard(1).back(), "file: step 13");
}

TEST_F(ScenarioTest, ADamagedCheckpointMakesWayForTheOneBefore) {
  StartRun({1});
  SaveCheckpoint({1}, 3);
  SaveCheckpoint({1}, 6);
  Kill(1);
  files_.rbegin()->second = "damaged";
  Attach(2);
  HaltEmpty(2);
  FinishDiskWork();
  EXPECT_THAT(Incidents().back(), HasSubstr("the checkpoint of step 6"));
  EXPECT_EQ(Heard(2).back(), "file: step 3");
}

TEST_F(ScenarioTest, OnlyTheLeaderIsAskedForACheckpointAndOnlyOnce) {
  StartRun({1, 2});
  ReportProgress(1, 1);
  Wait(70, {1, 2}, /*working=*/true);
  EXPECT_THAT(Heard(1), ElementsAre("save"));
  EXPECT_THAT(Heard(2), IsEmpty());
}

TEST_F(ScenarioTest, ARepeatedMessageCountsOnce) {
  StartRun({1, 2});
  SendPart(1, /*round=*/0, 1);
  SendPart(1, /*round=*/0, 1);
  SendPart(2, /*round=*/0, 2);
  SendPart(2, /*round=*/0, 2);
  EXPECT_THAT(Heard(1), ElementsAre("sum 3"));

  for (const WorkerId worker : {1, 2, 1, 2}) Report(worker, StateAt(10));
  EXPECT_EQ(RecordedEpochs(), 1);
  EXPECT_THAT(Incidents(), IsEmpty());
}

TEST_F(ScenarioTest, ALateMessageOfAnEarlierGenerationIsDropped) {
  StartRun({1, 2});
  const v1::WorkerMessage late = Part(2, /*round=*/0, 100);
  ASSERT_OK(Do(Resume));  // This starts a generation with the same lanes.
  HaltEmpty(1);
  HaltEmpty(2);
  Heard(1);

  Say(2, late);
  SendPart(1, /*round=*/0, 1);
  EXPECT_THAT(Heard(1), IsEmpty());
  SendPart(2, /*round=*/0, 2);
  EXPECT_THAT(Heard(1), ElementsAre("sum 3"));
}

TEST_F(ScenarioTest, APartThatFitsNoLanesIsASetbackAndNoCrash) {
  StartRun({1, 2});
  v1::WorkerMessage wrong = Part(1, /*round=*/0, 1);
  wrong.mutable_part()->set_lane_count(3);
  Say(1, wrong);
  EXPECT_THAT(Incidents(), ElementsAre(HasSubstr("a worker sent a sum")));
  EXPECT_THAT(Heard(2), ElementsAre("halt"));
}

TEST_F(ScenarioTest, APauseSavesTheStateAndAResumeGoesOnFromIt) {
  StartRun({1});
  ASSERT_OK(Do(PauseRun));
  HaltWith(1, StateAt(7));
  SendCheckpoint(1, StateAt(7));
  EXPECT_EQ(View().reason(), "saving its state before it stops");
  FinishDiskWork();
  EXPECT_EQ(View().state(), v1::RUN_STATE_PAUSED);
  EXPECT_THAT(Heard(1), ElementsAre("halt", "save", "forget"));

  ASSERT_OK(Do(Resume));
  HaltEmpty(1);
  FinishDiskWork();
  EXPECT_THAT(Heard(1), ElementsAre("halt", "train lanes 0-3 from checkpoint",
                                    "file: step 7"));
}

TEST_F(ScenarioTest, AFullDiskPausesTheRunAndItsWorkersKeepTheirState) {
  StartRun({1});
  SetDisk(absl::InternalError("no space left"));
  Report(1, StateAt(10));
  HaltWith(1, StateAt(11));
  EXPECT_EQ(View().state(), v1::RUN_STATE_PAUSED);
  EXPECT_THAT(Heard(1), ElementsAre("halt")) << "it is not told to forget";

  SetDisk(absl::OkStatus());
  ASSERT_OK(Do(Resume));
  HaltWith(1, StateAt(11));
  EXPECT_THAT(Heard(1), ElementsAre("halt", "train lanes 0-3 from own state"));
  EXPECT_THAT(Incidents(), ElementsAre(HasSubstr("was paused: no space left")));
  EXPECT_EQ(RecordedEpochs(), 1);
}

TEST_F(ScenarioTest, ACheckpointIsNotListedWithoutTheEpochsThatItLeavesOut) {
  StartRun({1});
  Safetensors without_history;
  without_history.metadata["checkpoint_history"] = "in the journal";
  SendCheckpoint(1, StateAt(10), without_history.Serialize());
  SetDisk(absl::InternalError("no space left"));
  Report(1, StateAt(10), /*saving=*/true);
  SetDisk(absl::OkStatus());
  FinishDiskWork();

  EXPECT_EQ(RecordedEpochs(), 0);
  EXPECT_EQ(RecordedCheckpoints(), 0);
  EXPECT_THAT(files_, IsEmpty());
}

TEST_F(ScenarioTest, AWorkerWithLittleMemoryGetsFewerLanes) {
  StartRun({1, 2});
  v1::WorkerMessage refusal;
  refusal.mutable_failure()->set_reason("w2 has room for one lane");
  refusal.mutable_failure()->set_most_lanes(1);
  Say(2, refusal);
  HaltEmpty(1);
  HaltEmpty(2);
  EXPECT_THAT(Heard(1), ElementsAre("halt", "train lanes 0-2 from seed"));
  EXPECT_THAT(Heard(2), ElementsAre("halt", "train lanes 3-3 from seed"));
}

}  // namespace
}  // namespace lockstep::coordinator
