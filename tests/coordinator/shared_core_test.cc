// What goes on, and what waits, while the journal is being synced. A gate holds
// the sync for as long as a test likes, so no test depends on timing.
#include "coordinator/daemon/shared_core.h"

#include <atomic>
#include <memory>
#include <thread>

#include "absl/synchronization/notification.h"
#include "tests/coordinator/script.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SharedCoreTest : public Script {
 protected:
  // The next write to the journal stands still until EndSync().
  void HoldNextSync() { armed_ = true; }
  void AwaitSync() { syncing_.WaitForNotification(); }
  void EndSync() {
    may_end_.Notify();
    Settle();
  }
  // Returns once all decisions that are queued have been carried out.
  void Settle() {
    core_->Inspect([](const Core&) {});
  }

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override {
    if (armed_.exchange(false)) {
      syncing_.Notify();
      // The limit only turns a deadlock into a failure.
      EXPECT_TRUE(may_end_.WaitForNotificationWithTimeout(absl::Minutes(1)))
          << "something waited for the sync";
    }
    return Script::Journal(records);
  }

  absl::Status Change(
      absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) override {
    return core_->Change(decide);
  }
  void Receive(WorkerId worker, v1::WorkerMessage message) override {
    core_->Receive(worker, std::move(message));
  }

  // Two workers take a step, and both get its sum.
  void ExpectStep(WorkerId first, WorkerId second, int64_t round) {
    SendPart(first, round, 1);
    SendPart(second, round, round);
    EXPECT_THAT(Heard(first), ElementsAre(absl::StrCat("sum ", 1 + round)));
    EXPECT_THAT(Heard(second), ElementsAre(absl::StrCat("sum ", 1 + round)));
  }

  // Workers 1 and 2 end an epoch, and the journal starts to sync its record.
  void HoldFirstEpoch() {
    HoldNextSync();
    Report(1, StateAt(10));
    Report(2, StateAt(10));
    AwaitSync();
  }

  std::atomic<bool> armed_ = false;
  absl::Notification syncing_;
  absl::Notification may_end_;
  std::unique_ptr<SharedCore> core_ = std::make_unique<SharedCore>(
      CoreOptions{.all_workers = true, .reduce = Reduce::kCoordinator}, *this);
};

TEST_F(SharedCoreTest, AllRunsTrainOnWhileOneRunsRecordIsSynced) {
  StartRun({1, 2}, /*pinned=*/true);
  StartRun({3, 4}, /*pinned=*/true);
  HoldFirstEpoch();

  v1::WorkerMessage heartbeat;
  heartbeat.mutable_heartbeat()->set_worked(true);
  for (int round = 0; round < 25; ++round) {
    ExpectStep(1, 2, round);
    ExpectStep(3, 4, round);
    ReportProgress(3, round + 1);
    for (const WorkerId worker : {3, 4}) {
      Say(worker, heartbeat);
      if (round % 10 == 9) Report(worker, StateAt(round + 1));
    }
  }
  EXPECT_EQ(RecordedEpochs(1) + RecordedEpochs(2), 0);

  EndSync();
  EXPECT_EQ(RecordedEpochs(1), 1);
  EXPECT_EQ(RecordedEpochs(2), 2);
  EXPECT_EQ(View(2).steps(), 25);
}

TEST_F(SharedCoreTest, SavedIsSentOnlyOnceTheCheckpointIsOnRecord) {
  StartRun({1, 2});
  Report(1, StateAt(5), /*saving=*/true);
  Report(2, StateAt(5), /*saving=*/true);
  SendCheckpoint(1, StateAt(5));
  Settle();
  ExpectStep(1, 2, 0);  // The file is being written.

  HoldNextSync();
  std::thread disk([&] { FinishDiskWork(); });
  AwaitSync();
  ExpectStep(1, 2, 1);
  EndSync();
  disk.join();
  EXPECT_THAT(Heard(1), ElementsAre("saved"));
}

TEST_F(SharedCoreTest, NobodyHearsOfAPauseBeforeItIsSynced) {
  StartRun({1, 2});
  HoldNextSync();
  std::thread client([&] {
    EXPECT_EQ(Do(PauseRun), absl::OkStatus());
    EXPECT_TRUE(may_end_.HasBeenNotified());
  });
  AwaitSync();
  std::thread watcher([&] {
    core_->Inspect([&](const Core& core) {
      EXPECT_TRUE(may_end_.HasBeenNotified());
      EXPECT_TRUE(core.runs().all().at(1).Is(v1::RUN_STATE_PAUSED));
    });
  });
  ExpectStep(1, 2, 0);

  EndSync();
  client.join();
  watcher.join();
  EXPECT_THAT(Heard(1), ElementsAre("halt"));
}

TEST_F(SharedCoreTest, AWorkersLaterMessagesWaitBehindOneThatNeedsADecision) {
  StartRun({1, 2});
  HoldFirstEpoch();
  const v1::WorkerMessage part = Part(2, /*round=*/0, 2);
  std::thread second([&] {
    v1::WorkerMessage failure;
    failure.mutable_failure()->set_transient(true);
    Say(2, failure);
    Say(2, part);
  });
  SendPart(1, /*round=*/0, 1);
  EndSync();
  second.join();
  EXPECT_THAT(Heard(1), ElementsAre("halt"))
      << "the part came after the failure";
}

TEST_F(SharedCoreTest, AFailedSyncPausesOnlyItsOwnRun) {
  StartRun({1, 2}, /*pinned=*/true);
  StartRun({3, 4}, /*pinned=*/true);
  HoldFirstEpoch();
  ExpectStep(1, 2, 0);
  Report(1, StateAt(20));
  Report(2, StateAt(20));
  SetDisk(absl::InternalError("no space left"));
  EndSync();
  EXPECT_THAT(Heard(1), ElementsAre("halt"));
  ExpectStep(3, 4, 0);

  HaltWith(1, StateAt(21));
  HaltWith(2, StateAt(21));
  EXPECT_EQ(View(1).state(), v1::RUN_STATE_PAUSED);
  SetDisk(absl::OkStatus());
  ASSERT_OK(Do(Resume));
  HaltWith(1, StateAt(21));
  HaltWith(2, StateAt(21));
  EXPECT_EQ(Heard(1).back(), "train lanes 0-1 from own state");
  EXPECT_EQ(RecordedEpochs(1), 2);
}

TEST_F(SharedCoreTest, AHaltDoesNotHideADisagreementThatWasWaiting) {
  StartRun({1, 2});
  HoldNextSync();
  std::thread client([&] { EXPECT_EQ(Do(PauseRun), absl::OkStatus()); });
  AwaitSync();
  Report(1, StateAt(10));
  Report(2, StateAt(10, "with a flipped bit"));
  EndSync();
  client.join();
  EXPECT_THAT(Incidents(), ElementsAre(HasSubstr("diverged from each other")));
  EXPECT_EQ(RecordedEpochs(), 0);
}

TEST_F(SharedCoreTest, ARewindKeepsACheckpointThatWasAgreedOnBeforeIt) {
  StartRun({1, 2});
  HoldNextSync();
  Report(1, StateAt(10), /*saving=*/true);
  Report(2, StateAt(10), /*saving=*/true);
  AwaitSync();
  SendCheckpoint(1, StateAt(10));
  Report(1, StateAt(20));
  Report(2, StateAt(20, "with a flipped bit"));
  EndSync();
  FinishDiskWork();

  EXPECT_THAT(Incidents(), ElementsAre(HasSubstr("going back")));
  EXPECT_EQ(RecordedCheckpoints(), 1);
}

TEST_F(SharedCoreTest, SumsGoOnDuringABackup) {
  StartRun({1, 2});
  core_->BetweenDecisions([&](const RunTable&) {
    std::thread([&] { ExpectStep(1, 2, 0); }).join();
  });
}

TEST_F(SharedCoreTest, AShutdownStoresTheDecisionsThatAreWaiting) {
  StartRun({1, 2});
  HoldFirstEpoch();
  Report(1, StateAt(20));
  Report(2, StateAt(20));
  may_end_.Notify();
  core_.reset();
  EXPECT_EQ(RecordedEpochs(), 2);
  EXPECT_THAT(Incidents(), IsEmpty());
}

}  // namespace
}  // namespace lockstep::coordinator
