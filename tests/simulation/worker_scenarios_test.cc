// Short stories about a worker's core, each about one rule of the protocol. The
// tiny jobs have 4 lanes, and 4 steps in each epoch.
#include <string>
#include <utility>
#include <vector>

#include "common/files/scratch_file.h"
#include "common/protocol/file_pieces.h"
#include "common/protocol/reducer.h"
#include "tests/simulation/scripted_worker.h"
#include "tests/status_assertions.h"

namespace lockstep::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Sent = v1::WorkerMessage;

constexpr LaneRange kAllLanes = {0, 4};
constexpr LaneRange kLeftLanes = {0, 2};
constexpr LaneRange kRightLanes = {2, 2};

const TinyJob& PlainJob() { return TinyJobs()[0]; }
const TinyJob& JobThatStopsEarly() { return TinyJobs()[1]; }

// The digest of the plain job's state after a step of its first epoch.
const std::string& UnbrokenDigest(int64_t step) {
  return PlainJob().state_digests.at(step);
}

v1::TrainOrder OrderStartingFrom(v1::TrainOrder::Start start, LaneRange lanes) {
  v1::TrainOrder order = OrderFor(PlainJob(), lanes);
  order.set_start(start);
  return order;
}

SharedBytes TakeCheckpointFile(ScriptedWorker& worker) {
  std::string file;
  for (const Sent& message : worker.Take(Sent::kCheckpoint))
    file += message.checkpoint().piece().data();
  return SharedBytes::Own(file);
}

// One worker, halted and waiting for its first order.
class OneWorkerTest : public testing::Test {
 protected:
  OneWorkerTest() { worker_.Halt(); }

  void TrainAloneAndHalt(int64_t steps) {
    worker_.Send(OrderFor(PlainJob(), kAllLanes));
    worker_.WorkUntilStep(steps);
    worker_.Halt();
  }

  ScriptedWorker worker_;
};

TEST_F(OneWorkerTest, ANewWorkerHoldsNoState) {
  EXPECT_FALSE(worker_.Halt().has_report());
  EXPECT_FALSE(worker_.driver.HasWork());
}

TEST_F(OneWorkerTest, GivenLanesItLoadsThemAndSendsItsFirstParts) {
  worker_.Send(OrderFor(PlainJob(), kLeftLanes));
  EXPECT_EQ(worker_.machine.rows_opened, 0) << "a message is never slow";

  worker_.Work();
  EXPECT_EQ(worker_.machine.rows_opened, 1);
  EXPECT_EQ(worker_.Take(Sent::kPart).size(), 4);
  EXPECT_EQ(worker_.steps(), 0) << "it waits for the totals";
}

TEST_F(OneWorkerTest, WithAllLanesItTrainsToTheEndWithoutSums) {
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.Work();

  EXPECT_THAT(worker_.Take(Sent::kPart), IsEmpty());
  const std::vector<Sent> reports = worker_.Take(Sent::kReport);
  ASSERT_EQ(reports.size(), PlainJob().spec.epochs());
  EXPECT_EQ(reports.back().report().epochs_size(), 1);
  EXPECT_EQ(reports.back().report().state().outcome().digest(),
            PlainJob().outcome.digest());
}

TEST_F(OneWorkerTest, EarlyStoppingEndsTheRun) {
  worker_.Send(OrderFor(JobThatStopsEarly(), kAllLanes));
  worker_.Work();

  const v1::Outcome outcome =
      worker_.Take(Sent::kReport).back().report().state().outcome();
  EXPECT_TRUE(outcome.stopped_early());
  EXPECT_LT(outcome.epochs(), JobThatStopsEarly().spec.epochs());
  EXPECT_EQ(outcome.delivered_epoch(), outcome.epochs() - 2) << "patience is 2";
}

TEST_F(OneWorkerTest, HaltedInTheMiddleOfAStepItFinishesThatStep) {
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.WorkUntilStep(1);
  worker_.driver.DoWork();  // Computes step 2, but does not end it.

  EXPECT_EQ(worker_.Halt().report().state().digest(), UnbrokenDigest(2));
}

TEST_F(OneWorkerTest, InANewGenerationItGoesOnFromItsOwnStateAndRows) {
  TrainAloneAndHalt(2);
  worker_.Send(OrderStartingFrom(v1::TrainOrder::START_OWN_STATE, kAllLanes));
  worker_.WorkUntilStep(3);

  EXPECT_EQ(worker_.Halt().report().state().digest(), UnbrokenDigest(3));
  EXPECT_EQ(worker_.machine.rows_opened, 1);
}

TEST_F(OneWorkerTest, WithoutItsCoordinatorItStopsButKeepsItsState) {
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.WorkUntilStep(2);
  worker_.driver.Disconnect();

  EXPECT_FALSE(worker_.driver.HasWork());
  EXPECT_EQ(worker_.driver.core().lineage(), kLineage);
  EXPECT_EQ(worker_.Halt().report().state().digest(), UnbrokenDigest(2));
}

TEST_F(OneWorkerTest, AHaltOfAnEarlierGenerationIsDropped) {
  worker_.Halt();
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  v1::CoordinatorMessage late;
  late.set_generation(worker_.generation() - 1);
  late.mutable_halt();
  worker_.driver.Handle(late);

  EXPECT_THAT(worker_.Take(Sent::kHalted), IsEmpty());
  EXPECT_TRUE(worker_.driver.HasWork());
}

TEST_F(OneWorkerTest, OnceReleasedItCannotGoOnFromItsOwnState) {
  TrainAloneAndHalt(2);
  worker_.SendForget();
  EXPECT_FALSE(worker_.Halt().has_report());

  worker_.Send(OrderStartingFrom(v1::TrainOrder::START_OWN_STATE, kAllLanes));
  EXPECT_TRUE(worker_.TakeOne(Sent::kFailure).failure().transient());
}

TEST_F(OneWorkerTest, AskedForACheckpointItSendsOneAfterTheStep) {
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.WorkUntilStep(1);
  worker_.SendSave();
  EXPECT_THAT(worker_.Take(Sent::kCheckpoint), IsEmpty());

  worker_.WorkUntilStep(2);
  EXPECT_TRUE(worker_.TakeOne(Sent::kReport).report().saving());
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       DecodeCheckpoint(TakeCheckpointFile(worker_)));
  EXPECT_EQ(Summarize(checkpoint.state()).digest(), UnbrokenDigest(2));
  EXPECT_TRUE(worker_.driver.HasWork()) << "training goes on meanwhile";
}

TEST_F(OneWorkerTest, ASecondCheckpointWaitsUntilTheFirstIsOnDisk) {
  v1::TrainOrder order = OrderFor(PlainJob(), kAllLanes);
  order.mutable_job()->mutable_checkpoint()->set_every_steps(1);
  worker_.Send(order);
  worker_.Work();
  EXPECT_EQ(worker_.steps(), 2);
  EXPECT_EQ(worker_.TakeOne(Sent::kReport).report().state().digest(),
            UnbrokenDigest(1));

  worker_.SendSaved();
  EXPECT_EQ(worker_.TakeOne(Sent::kReport).report().state().digest(),
            UnbrokenDigest(2));
  EXPECT_TRUE(worker_.driver.HasWork());
}

TEST_F(OneWorkerTest, ANewcomerGoesOnFromItsCheckpoint) {
  TrainAloneAndHalt(2);
  worker_.SendSave();

  ScriptedWorker newcomer;
  newcomer.Halt();
  newcomer.Send(OrderStartingFrom(v1::TrainOrder::START_CHECKPOINT, kAllLanes));
  for (const Sent& message : worker_.Take(Sent::kCheckpoint)) {
    EXPECT_FALSE(newcomer.driver.HasWork());
    newcomer.Send(message.checkpoint().piece());
  }
  newcomer.WorkUntilStep(3);
  EXPECT_EQ(newcomer.Halt().report().state().digest(), UnbrokenDigest(3));
}

TEST_F(OneWorkerTest, AFileThatIsDamagedOnItsWayIsWorthAnotherTry) {
  worker_.Send(OrderStartingFrom(v1::TrainOrder::START_CHECKPOINT, kAllLanes));
  v1::FilePiece piece = CutIntoPieces(absl::Cord("checkpoint"), 0, 10, 100)[0];
  piece.set_data("chickpoint");
  worker_.Send(piece);

  const v1::Failure failure = worker_.TakeOne(Sent::kFailure).failure();
  EXPECT_TRUE(failure.transient());
  EXPECT_THAT(failure.reason(), HasSubstr("damaged on its way"));
}

TEST_F(OneWorkerTest, WhenLoadingFailsItSaysWhyAndKeepsItsState) {
  TrainAloneAndHalt(2);
  v1::TrainOrder moved =
      OrderStartingFrom(v1::TrainOrder::START_OWN_STATE, kAllLanes);
  moved.mutable_job()->mutable_data()->set_train(0, "moved.csv");
  worker_.machine.rows_error = absl::InvalidArgumentError("no moved.csv");
  worker_.Send(moved);
  worker_.Work();

  const v1::Failure failure = worker_.TakeOne(Sent::kFailure).failure();
  EXPECT_EQ(failure.reason(), "worker w1: no moved.csv");
  EXPECT_TRUE(failure.bad_input());
  EXPECT_THAT(worker_.machine.examined, IsEmpty());
  EXPECT_EQ(worker_.Halt().report().state().digest(), UnbrokenDigest(2));
}

TEST_F(OneWorkerTest, LoadingThatIsCancelledIsNoFailure) {
  worker_.machine.rows_error = absl::CancelledError();
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.driver.DoWork();

  EXPECT_THAT(worker_.Take(Sent::kFailure), IsEmpty());
}

TEST_F(OneWorkerTest, AFailureOfItsMachineHasThatPartExamined) {
  worker_.machine.rows_error = CacheFolderError("cache", ENOSPC);
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.Work();
  EXPECT_TRUE(worker_.TakeOne(Sent::kFailure).failure().machine());

  worker_.machine.rows_error = absl::OkStatus();
  worker_.machine.device_is_lost = true;
  worker_.Halt();
  worker_.Send(OrderFor(PlainJob(), kAllLanes));
  worker_.Work();
  EXPECT_TRUE(worker_.TakeOne(Sent::kFailure).failure().machine());

  // A shortage of memory says nothing about the cache folder.
  worker_.machine.rows_error = absl::ResourceExhaustedError("out of memory");
  worker_.Halt();
  worker_.Send(OrderFor(PlainJob(), kLeftLanes));
  worker_.Work();
  EXPECT_TRUE(worker_.TakeOne(Sent::kFailure).failure().machine());

  EXPECT_THAT(
      worker_.machine.examined,
      ElementsAre(worker::MachinePart::kCacheFolder,
                  worker::MachinePart::kDevice, worker::MachinePart::kDevice));
}

TEST_F(OneWorkerTest, LanesThatDoNotFitThePlanAreAnErrorAndNoCrash) {
  worker_.Send(OrderFor(PlainJob(), {3, 2}));

  EXPECT_THAT(worker_.TakeOne(Sent::kFailure).failure().reason(),
              HasSubstr("lanes"));
  EXPECT_FALSE(worker_.driver.HasWork());
}

TEST(SmallWorkerTest, ItRefusesMoreLanesThanItHasMemoryFor) {
  ScriptedWorker worker(/*memory_bytes=*/1150);
  worker.Halt();
  worker.Send(OrderFor(PlainJob(), kAllLanes));
  worker.Work();

  const v1::Failure failure = worker.TakeOne(Sent::kFailure).failure();
  EXPECT_EQ(failure.most_lanes(), 2);
  EXPECT_FALSE(failure.machine());
  EXPECT_EQ(worker.machine.rows_opened, 0);
}

v1::PlanOrder OrderToPlanAlone() {
  v1::PlanOrder order;
  *order.mutable_job() = PlainJob().spec;
  order.set_lineage(kLineage);
  order.set_workers(1);
  return order;
}

TEST_F(OneWorkerTest, TheLeaderOfAFirstPassKeepsItsResultsThroughAHalt) {
  worker_.Send(OrderToPlanAlone());
  while (worker_.machine.tasks_scanned < 4) worker_.driver.DoWork();
  worker_.Halt();
  worker_.Send(OrderToPlanAlone());
  worker_.Work();

  EXPECT_EQ(worker_.Take(Sent::kPlan).size(), 1);
  EXPECT_EQ(worker_.machine.tasks_scanned, 8) << "no task was done twice";
}

TEST_F(OneWorkerTest, AFirstPassStartsOverAfterItsPlannerHasFailed) {
  worker_.machine.merge_error = absl::AbortedError("the store is down");
  worker_.Send(OrderToPlanAlone());
  worker_.Work();
  EXPECT_TRUE(worker_.TakeOne(Sent::kFailure).failure().transient());

  worker_.machine.merge_error = absl::OkStatus();
  worker_.machine.tasks_scanned = 0;
  worker_.Halt();
  worker_.Send(OrderToPlanAlone());
  worker_.Work();
  EXPECT_EQ(worker_.Take(Sent::kPlan).size(), 1);
  EXPECT_EQ(worker_.machine.tasks_scanned, 8);
}

// Two workers with half of the lanes each.
class TwoWorkersTest : public testing::Test {
 protected:
  TwoWorkersTest() {
    left_.Halt();
    right_.Halt();
  }

  void StartThroughTheCoordinator() {
    left_.Send(OrderFor(PlainJob(), kLeftLanes));
    right_.Send(OrderFor(PlainJob(), kRightLanes));
  }

  static v1::TrainOrder OrderWithPeers(LaneRange lanes) {
    v1::TrainOrder order = OrderFor(PlainJob(), lanes);
    for (const LaneRange held : {kLeftLanes, kRightLanes}) {
      v1::Peer& peer = *order.add_peers();
      peer.set_first_lane(held.first);
      peer.set_lane_count(held.count);
    }
    return order;
  }

  // Lets both work, and adds up their parts as the coordinator would.
  std::vector<v1::SumChunk> ComputeTotals() {
    std::vector<v1::SumChunk> totals;
    for (ScriptedWorker* worker : {&left_, &right_}) {
      worker->Work();
      for (const Sent& message : worker->Take(Sent::kPart)) {
        if (const auto total = reducer_.Add(message.part()).value())
          totals.push_back(*total);
      }
    }
    return totals;
  }

  void SendToBoth(const std::vector<v1::SumChunk>& totals) {
    for (const v1::SumChunk& total : totals) {
      left_.Send(total);
      right_.Send(total);
    }
  }

  static void Forward(ScriptedWorker& from, ScriptedWorker& to) {
    for (const v1::PeerMessage& message : std::exchange(from.sent_to_peers, {}))
      to.driver.Handle(message);
  }

  ScriptedWorker left_;
  ScriptedWorker right_;
  Reducer reducer_{{kLeftLanes, kRightLanes}};
};

TEST_F(TwoWorkersTest, HaltedInTheMiddleOfAStepEachKeepsItsNewestState) {
  StartThroughTheCoordinator();
  SendToBoth(ComputeTotals());
  // The totals of step 2 reach only one of them.
  for (const v1::SumChunk& total : ComputeTotals()) left_.Send(total);

  EXPECT_EQ(left_.Halt().report().state().digest(), UnbrokenDigest(2));
  EXPECT_EQ(right_.Halt().report().state().digest(), UnbrokenDigest(1));
}

TEST_F(TwoWorkersTest, AStaleOrRepeatedTotalIsDropped) {
  StartThroughTheCoordinator();
  const std::vector<v1::SumChunk> first = ComputeTotals();
  SendToBoth(first);
  const std::vector<v1::SumChunk> second = ComputeTotals();

  SendToBoth(first);
  SendToBoth({second[0], second[0], second[0]});
  EXPECT_FALSE(left_.driver.HasWork()) << "three chunks are still missing";

  SendToBoth(second);
  EXPECT_EQ(left_.Halt().report().state().digest(), UnbrokenDigest(2));
}

TEST_F(TwoWorkersTest, ATotalOfTheWrongSizeIsWorthAnotherTry) {
  StartThroughTheCoordinator();
  v1::SumChunk total = ComputeTotals()[0];
  total.clear_gradient();
  left_.Send(total);

  EXPECT_TRUE(left_.TakeOne(Sent::kFailure).failure().transient());
}

TEST_F(TwoWorkersTest, BothReportASavedStateButOnlyTheLeaderSendsIt) {
  StartThroughTheCoordinator();
  for (ScriptedWorker* worker : {&left_, &right_}) worker->WorkUntilStep(0);
  left_.SendSave();
  SendToBoth(ComputeTotals());

  for (ScriptedWorker* worker : {&left_, &right_}) {
    worker->Work();
    const v1::Report report = worker->TakeOne(Sent::kReport).report();
    EXPECT_TRUE(report.saving());
    EXPECT_EQ(report.state().digest(), UnbrokenDigest(1));
  }
  ASSERT_OK(DecodeCheckpoint(TakeCheckpointFile(left_)));
  EXPECT_THAT(right_.Take(Sent::kCheckpoint), IsEmpty());
}

TEST_F(TwoWorkersTest, APeersPartsMayComeBeforeTheWorkersOwnOrder) {
  left_.Send(OrderWithPeers(kLeftLanes));
  left_.Work();
  Forward(left_, right_);
  right_.Send(OrderWithPeers(kRightLanes));
  right_.Work();
  Forward(right_, left_);
  Forward(left_, right_);

  for (ScriptedWorker* worker : {&left_, &right_}) {
    EXPECT_THAT(worker->Take(Sent::kPart), IsEmpty());
    EXPECT_EQ(worker->Halt().report().state().digest(), UnbrokenDigest(1));
  }
}

TEST_F(TwoWorkersTest, AChunkIsAddedUpDuringTheBackwardPass) {
  left_.Send(OrderWithPeers(kLeftLanes));
  right_.Send(OrderWithPeers(kRightLanes));
  left_.Work();
  right_.interruptions.assign(left_.sent_to_peers.begin(),
                              left_.sent_to_peers.end());
  right_.Work();

  // The last layer's total leaves before any part of the first layer's.
  ASSERT_GT(right_.sent_to_peers.size(), 2);
  EXPECT_EQ(right_.sent_to_peers[0].part().chunk(), 3);
  EXPECT_EQ(right_.sent_to_peers[1].sum().chunk(), 3);
}

TEST_F(TwoWorkersTest, APartThatDoesNotFitFailsTheStepOnceThatIsComputed) {
  left_.Send(OrderWithPeers(kLeftLanes));
  right_.Send(OrderWithPeers(kRightLanes));
  left_.Work();
  v1::PeerMessage message = left_.sent_to_peers.at(0);
  message.mutable_part()->clear_gradient();
  right_.interruptions = {message};
  right_.Work();
  EXPECT_TRUE(right_.TakeOne(Sent::kFailure).failure().transient());
}

TEST(LeaderTest, ItComputesTheNextStepWhileALargeCheckpointLeaves) {
  constexpr int64_t kWindow = 500;
  ScriptedWorker leader(INT64_MAX, {kWindow, kWindow});
  ScriptedWorker other;
  Reducer reducer({kLeftLanes, kRightLanes});
  const auto take_step = [&] {
    for (ScriptedWorker* worker : {&leader, &other}) {
      worker->Work();
      for (const Sent& message : worker->Take(Sent::kPart)) {
        const auto total = reducer.Add(message.part()).value();
        if (total) leader.Send(*total), other.Send(*total);
      }
    }
  };
  for (const auto& [worker, lanes] :
       {std::pair(&leader, kLeftLanes), std::pair(&other, kRightLanes)}) {
    v1::TrainOrder order = OrderFor(PlainJob(), lanes);
    order.mutable_job()->mutable_checkpoint()->set_every_steps(1);
    worker->Halt();
    worker->Send(order);
  }
  take_step();
  take_step();
  other.Work();
  EXPECT_EQ(other.steps(), 2) << "the leader has done its part";
  EXPECT_FALSE(leader.driver.HasWork()) << "its own update waits";

  std::string file;
  while (!leader.driver.HasWork()) {
    file += leader.TakeOne(Sent::kCheckpoint).checkpoint().piece().data();
    v1::CoordinatorMessage taken;
    taken.set_generation(leader.generation());
    taken.mutable_taken()->set_offset(std::ssize(file));
    leader.driver.Handle(taken);
  }
  file += leader.TakeOne(Sent::kCheckpoint).checkpoint().piece().data();
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint,
                       DecodeCheckpoint(SharedBytes::Own(file)));
  EXPECT_EQ(Summarize(checkpoint.state()).digest(), UnbrokenDigest(1));
  EXPECT_EQ(leader.Halt().report().state().digest(), UnbrokenDigest(2));
}

TEST(LeaderTest, ALargeCheckpointOfTheFinalStateStartsNoFurtherStep) {
  ScriptedWorker worker(INT64_MAX, {500, 500});
  const auto take_checkpoint = [&] {
    v1::CoordinatorMessage taken;
    taken.set_generation(worker.generation());
    int64_t bytes = 0;
    for (auto pieces = worker.Take(Sent::kCheckpoint); !pieces.empty();
         pieces = worker.Take(Sent::kCheckpoint)) {
      for (const Sent& each : pieces)
        bytes += std::ssize(each.checkpoint().piece().data());
      taken.mutable_taken()->set_offset(bytes);
      worker.driver.Handle(taken);
    }
    EXPECT_GT(bytes, 500);
  };
  v1::TrainOrder order = OrderFor(PlainJob(), {0, 4});
  order.mutable_job()->set_epochs(1);
  order.mutable_job()->set_steps_per_epoch(3);
  order.mutable_job()->mutable_checkpoint()->set_every_steps(2);
  worker.Halt();
  worker.Send(order);
  worker.Work();
  take_checkpoint();
  worker.Work();
  ASSERT_TRUE(worker.driver.core().trainer()->done());

  // Its last report waits for the first checkpoint to reach the disk.
  worker.SendSave();
  worker.SendSaved();
  take_checkpoint();
  EXPECT_FALSE(worker.driver.HasWork());
}

TEST_F(TwoWorkersTest, TimeSpentOnTheTotalsCountsAsWaiting) {
  absl::Time now = absl::UnixEpoch();
  left_.machine.clock = [&] { return now; };
  StartThroughTheCoordinator();
  for (int step = 1; step <= 2; ++step) {
    now += absl::Seconds(3);
    const std::vector<v1::SumChunk> totals = ComputeTotals();
    now += absl::Seconds(5);
    SendToBoth(totals);
  }
  left_.Work();

  const v1::Pace pace = left_.TakeOne(Sent::kPace).pace();
  EXPECT_EQ(pace.steps(), 1) << "the first step does not count";
  EXPECT_EQ(pace.computing_seconds(), 3);
  EXPECT_EQ(pace.waiting_seconds(), 5);
}

}  // namespace
}  // namespace lockstep::simulation
