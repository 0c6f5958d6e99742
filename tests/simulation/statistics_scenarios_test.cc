// Short stories about workers that exchange batch statistics in the middle of a
// step. The job has two layers that need them, and so six exchanges.
#include <vector>

#include "common/protocol/reducer.h"
#include "tests/devices/simulated_gpu.h"
#include "tests/simulation/scripted_worker.h"
#include "tests/status_assertions.h"

namespace lockstep::simulation {
namespace {

class StatisticsTest : public testing::Test {
 protected:
  static constexpr int kExchanges = 6;
  // The first two workers hold two subtrees each.
  static constexpr LaneRange kHeld[] = {{0, 3}, {3, 3}, {6, 2}};
  using Totals = std::vector<v1::SumChunk>;

  void Start(v1::TrainOrder::Start start = v1::TrainOrder::START_SEED) {
    reducer_ = Reducer(kHeld);
    for (int i = 0; i < 3; ++i) {
      v1::TrainOrder order = OrderFor(NormalizedJob(), kHeld[i]);
      order.set_start(start);
      workers_[i].Halt();
      workers_[i].Send(order);
    }
  }

  // Lets all work, and adds up their parts as the coordinator would.
  Totals ComputeTotals() {
    Totals totals;
    for (ScriptedWorker& worker : workers_) {
      worker.Work();
      for (const auto& message : worker.Take(v1::WorkerMessage::kPart)) {
        if (const auto total = reducer_.Add(message.part()).value())
          totals.push_back(*total);
      }
    }
    return totals;
  }

  void SendToAll(const Totals& totals) {
    for (ScriptedWorker& worker : workers_) {
      for (const v1::SumChunk& total : totals) worker.Send(total);
    }
  }

  void Exchange(int times) {
    for (int i = 0; i < times; ++i) SendToAll(ComputeTotals());
  }

  void ExpectHaltedAfterStep(int64_t step) {
    for (ScriptedWorker& worker : workers_) {
      EXPECT_EQ(worker.Halt().report().state().digest(),
                NormalizedJob().state_digests.at(step));
    }
  }

  ScriptedWorker workers_[3];
  Reducer reducer_{kHeld};
};

TEST_F(StatisticsTest, CpusAndGpusTogetherEndOnOneWorkersBits) {
  workers_[0].machine.device = NewSimulatedGpu();
  workers_[2].machine.device = NewSimulatedGpu();
  // It has so many steps that the GPUs replay their recordings.
  const TinyJob job = TrainUnbroken(
      {"lanes=8", "batch_size=8", "epochs=8",
       "model=[dense: {units: 6}, reshape: {target_shape: [3, 2]}, "
       "batch_normalization, relu, flatten, dense: {units: 1}]"});
  for (int i = 0; i < 3; ++i) {
    workers_[i].Halt();
    workers_[i].Send(OrderFor(job, kHeld[i]));
  }
  for (Totals totals; !(totals = ComputeTotals()).empty();) SendToAll(totals);

  for (ScriptedWorker& worker : workers_) {
    EXPECT_EQ(worker.Halt().report().state().outcome().digest(),
              job.outcome.digest());
  }
}

TEST_F(StatisticsTest, ALoneWorkerExchangesNothing) {
  ScriptedWorker& worker = workers_[0];
  worker.machine.device = NewSimulatedGpu();
  worker.Halt();
  worker.Send(OrderFor(NormalizedJob(), {0, 8}));
  worker.Work();

  EXPECT_THAT(worker.Take(v1::WorkerMessage::kPart), testing::IsEmpty());
  EXPECT_EQ(worker.Halt().report().state().outcome().digest(),
            NormalizedJob().outcome.digest());
}

TEST_F(StatisticsTest, AHaltAtAnyExchangeLeavesTheStateFromBeforeTheStep) {
  Start();
  Exchange(kExchanges + 1);
  for (int done = 0; done <= kExchanges; ++done) {
    SCOPED_TRACE(done);
    Exchange(done);
    ComputeTotals();
    ExpectHaltedAfterStep(1);
    Start(v1::TrainOrder::START_OWN_STATE);
  }
  Exchange(kExchanges + 1);
  ExpectHaltedAfterStep(2);
}

TEST_F(StatisticsTest, GradientsTravelBetweenTheExchanges) {
  Start();
  int early = 0;
  for (int i = 0; i < kExchanges; ++i) {
    const Totals totals = ComputeTotals();
    for (const v1::SumChunk& total : totals) early += total.chunk() > 0;
    SendToAll(totals);
  }
  EXPECT_GT(early, 0);
  Exchange(1);
  ExpectHaltedAfterStep(1);
}

TEST_F(StatisticsTest, AStaleOrRepeatedTotalIsDropped) {
  Start();
  const Totals of_step_one = ComputeTotals();
  SendToAll(of_step_one);
  Exchange(kExchanges);
  const Totals first = ComputeTotals();
  SendToAll(of_step_one);
  EXPECT_FALSE(workers_[0].driver.HasWork());

  SendToAll(first);
  const Totals second = ComputeTotals();
  ASSERT_EQ(second.size(), 2);
  SendToAll(first);
  SendToAll({second[0], second[0]});
  EXPECT_FALSE(workers_[0].driver.HasWork()) << "one chunk is still missing";

  SendToAll(second);
  Exchange(kExchanges - 1);
  ExpectHaltedAfterStep(2);
}

TEST_F(StatisticsTest, ATotalOfTheWrongSizeIsWorthAnotherTry) {
  Start();
  v1::SumChunk total = ComputeTotals().at(0);
  total.clear_gradient();
  workers_[0].Send(total);

  EXPECT_TRUE(
      workers_[0].TakeOne(v1::WorkerMessage::kFailure).failure().transient());
}

TEST_F(StatisticsTest, ARequestToSaveTakesEffectWhenTheStepEnds) {
  Start();
  Exchange(1);
  workers_[0].SendSave();
  Exchange(kExchanges);

  for (ScriptedWorker& worker : workers_) {
    worker.Work();
    const v1::Report report =
        worker.TakeOne(v1::WorkerMessage::kReport).report();
    EXPECT_TRUE(report.saving());
    EXPECT_EQ(report.state().digest(), NormalizedJob().state_digests.at(1));
  }
}

TEST_F(StatisticsTest, TimeSpentOnEachExchangeCountsAsWaiting) {
  absl::Time now = absl::UnixEpoch();
  workers_[0].machine.clock = [&] { return now; };
  Start();
  for (int i = 0; i < 2 * (kExchanges + 1); ++i) {
    now += absl::Seconds(3);
    const Totals totals = ComputeTotals();
    now += absl::Seconds(5);
    SendToAll(totals);
  }
  workers_[0].Work();

  const v1::Pace pace = workers_[0].TakeOne(v1::WorkerMessage::kPace).pace();
  EXPECT_EQ(pace.steps(), 1) << "the first step does not count";
  EXPECT_EQ(pace.computing_seconds(), 3 * (kExchanges + 1));
  EXPECT_EQ(pace.waiting_seconds(), 5 * (kExchanges + 1));
}

}  // namespace
}  // namespace lockstep::simulation
