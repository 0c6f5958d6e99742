// Drives the real cores through faults, from a seed that a failure prints.
// LOCKSTEP_SEED=N replays one, and shows its journal.
#include <cstdlib>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/formats/checkpoint_file.h"
#include "common/job/run_state.h"
#include "coordinator/state/run_commands.h"
#include "gmock/gmock.h"
#include "tests/simulation/simulated_cluster.h"

namespace lockstep::simulation {
namespace {

using coordinator::Core;
using coordinator::RunId;
using coordinator::StoredRun;
using testing::Contains;
using testing::HasSubstr;

constexpr absl::Duration kStorm = absl::Seconds(25);
constexpr absl::Duration kCalm = absl::Seconds(300);

// Submits jobs, and checks all that the journal is told about them.
class Simulation {
 public:
  // Odd seeds sum worker to worker.
  Simulation(uint64_t seed, int workers)
      : timeline(seed),
        cluster(timeline, workers,
                seed % 2 == 1 ? coordinator::Reduce::kWorkers
                              : coordinator::Reduce::kCoordinator),
        start_(timeline.now()) {
    cluster.on_record = [this](const v1::JournalRecord& record) {
      Check(record);
    };
    timeline.Every(absl::Seconds(1), [this] { Operate(); });
  }

  // The run starts with `first_epochs`, and is resumed to the job's own.
  void Want(const TinyJob& job, const v1::JobSpec& spec, int64_t first_epochs) {
    v1::SubmitRequest request;
    *request.mutable_job() = spec;
    request.mutable_job()->set_epochs(first_epochs);
    request.set_request_id(absl::StrCat(orders_.size()));
    orders_.push_back({&job, spec, request});
  }

  bool calm() const { return timeline.now() > start_ + kStorm; }

  void RunToTheEnd() {
    while (!finished_ && !testing::Test::HasFailure()) {
      timeline.RunNextEvent();
      if (calm()) cluster.odds = {};
      ASSERT_LT(timeline.now(), start_ + kStorm + kCalm)
          << "the runs did not end";
    }
  }

  Timeline timeline;
  SimulatedCluster cluster;
  std::vector<std::string> incidents;
  bool may_pause = false;
  std::vector<v1::Placement> placements;

 private:
  struct Order {
    const TinyJob* job;
    v1::JobSpec spec;
    v1::SubmitRequest request;
    std::optional<RunId> acknowledged;
  };

  void Check(const v1::JournalRecord& record) {
    if (std::getenv("LOCKSTEP_SEED")) {
      std::cout << timeline.now() - start_ << " "
                << record.ShortDebugString().substr(0, 250) << "\n";
    }
    if (record.has_incident()) incidents.push_back(record.incident().text());
    if (record.stopped().has_placement())
      placements.push_back(record.stopped().placement());
    if (!record.has_epoch() && !record.has_saved()) return;
    const TinyJob& job = *orders_[std::stoi(cluster.core()
                                                ->runs()
                                                .all()
                                                .at(record.run())
                                                .submitted.request()
                                                .request_id())]
                              .job;
    if (record.has_epoch()) {
      ASSERT_LE(record.epoch().epoch(), std::ssize(job.history));
      EXPECT_EQ(record.epoch().metrics(0).value(),
                job.history[record.epoch().epoch() - 1].metrics(0).value());
      return;
    }
    EXPECT_EQ(Digest(cluster.files[record.saved().file()]),
              record.saved().checksum())
        << "recorded before it was written";
    EXPECT_EQ(record.saved().state().digest(),
              job.state_digests.at(Position(record.saved().state().outcome())));
  }

  void Operate() {
    if (!cluster.core()) return;
    int done = 0;
    for (Order& order : orders_) done += Tend(order);
    finished_ = done == std::ssize(orders_) && cluster.core()->IsAtRest();
    EXPECT_LE(cluster.core()->runs().all().size(), orders_.size())
        << "a request ran twice";
  }

  // Returns whether the run has delivered.
  bool Tend(Order& order) {
    const Core& core = *cluster.core();
    if (!order.acknowledged) {
      const absl::Status submitted = cluster.Change([&](Core& live) {
        return SubmitRun(live.runs(), order.request, nullptr, live.context());
      });
      // The reply may be lost.
      if (submitted.ok() && !timeline.OneIn(3)) {
        order.acknowledged =
            core.runs().FindRequest(order.request.request_id());
      }
      return false;
    }
    EXPECT_EQ(core.runs().FindRequest(order.request.request_id()),
              order.acknowledged)
        << "an acknowledged run was lost";
    const StoredRun& run = core.runs().all().at(*order.acknowledged);
    const v1::Run view = core.Describe(run);
    if (view.state() == v1::RUN_STATE_SUCCEEDED &&
        IsFinal(view.outcome(), order.spec))
      return Collect(run, *order.job);
    if (view.state() == v1::RUN_STATE_FAILED)
      EXPECT_THAT(view.reason(), HasSubstr("tries without progress"));
    if (HasEnded(view.state()) || view.state() == v1::RUN_STATE_PAUSED) {
      const v1::JobSpec job =
          view.state() == v1::RUN_STATE_SUCCEEDED ? order.spec : run.job;
      cluster
          .Change([&](Core& live) {
            return ResumeRun(run, job, live.IsLive(run.id));
          })
          .IgnoreError();
    } else if (may_pause && !calm() && timeline.OneIn(12)) {
      cluster
          .Change([&](Core&) {
            return timeline.OneIn(2) ? PauseRun(run) : CancelRun(run);
          })
          .IgnoreError();
    }
    return false;
  }

  bool Collect(const StoredRun& run, const TinyJob& job) {
    const std::string file = run.checkpoints.back().file();
    const absl::StatusOr<Checkpoint> checkpoint =
        DecodeCheckpoint(SharedBytes::Own(cluster.files[file]));
    if (!checkpoint.ok()) {
      cluster
          .Change([&](Core& live) {
            return DiscardDamaged(run, file, live.context());
          })
          .IgnoreError();
      return false;
    }
    EXPECT_EQ(Summarize(checkpoint->state()).outcome().SerializeAsString(),
              job.outcome.SerializeAsString());
    EXPECT_EQ(run.history.size(), job.history.size());
    EXPECT_LE(std::ssize(run.checkpoints), run.job.checkpoint().keep());
    return true;
  }

  const absl::Time start_;
  std::vector<Order> orders_;
  bool finished_ = false;
};

void Strike(Simulation& simulation) {
  Timeline& timeline = simulation.timeline;
  SimulatedCluster& cluster = simulation.cluster;
  const int worker = timeline.Below(cluster.workers());
  const absl::Duration time = timeline.UpTo(timeline.OneIn(2) ? 600 : 8000);
  switch (timeline.Below(11)) {
    case 0:
      return cluster.CrashCoordinator(time);
    case 1:
      for (int i = 0; i < cluster.workers(); ++i)
        cluster.CrashWorker(i, timeline.UpTo(2000));
      return cluster.CrashCoordinator(time);
    case 2:
      return cluster.FreezeWorker(worker, time);
    case 3:
      return cluster.BlockWorker(worker, time);
    case 4:
      return cluster.SlowWorker(worker, time);
    case 5:
      return cluster.CutOffWorker(worker, time);
    case 6:
      return cluster.StopWorker(worker);
    case 7:
      if (!cluster.files.empty()) {
        auto& [name, bytes] = *std::next(cluster.files.begin(),
                                         timeline.Below(cluster.files.size()));
        // Before its first checkpoint, a run has no other copy of these.
        if (!absl::StrContains(name, "ids-")) bytes.resize(99);
      }
      return;
    case 8:
      return cluster.FenceWorker(worker);
    default:
      return cluster.CrashWorker(worker, time);
  }
}

void Storm(uint64_t seed, std::vector<std::string>& incidents) {
  Simulation simulation(seed, 1 + seed % 5);
  Timeline& timeline = simulation.timeline;
  const auto odds = [&](int typical) {
    return timeline.OneIn(2) ? 0 : typical / 4 + timeline.Below(typical);
  };
  simulation.cluster.odds = {.lost = odds(400),
                             .repeated = odds(30),
                             .late = odds(400),
                             .failed_write = odds(30)};
  simulation.may_pause = timeline.OneIn(2);
  for (int runs = 1 + timeline.Below(2); runs > 0; --runs) {
    const TinyJob& job = TinyJobs()[timeline.Below(TinyJobs().size())];
    v1::JobSpec spec = job.spec;
    if (timeline.OneIn(3))
      spec.mutable_checkpoint()->set_every_steps(1 + timeline.Below(6));
    if (timeline.OneIn(2))
      spec.mutable_checkpoint()->set_every_seconds(0.5 + timeline.Below(3));
    if (timeline.OneIn(4))
      spec.set_workers(1 + timeline.Below(simulation.cluster.workers()));
    spec.mutable_checkpoint()->set_keep(1 + timeline.Below(3));
    simulation.Want(job, spec,
                    timeline.OneIn(3) ? 1 + timeline.Below(2) : spec.epochs());
  }
  for (int strikes = timeline.Below(14); strikes > 0; --strikes) {
    timeline.After(timeline.UpTo(absl::ToInt64Milliseconds(kStorm) / 2),
                   [&] { Strike(simulation); });
  }
  simulation.RunToTheEnd();
  EXPECT_THAT(simulation.cluster.unfinished_files, testing::IsEmpty());
  incidents.insert(incidents.end(), simulation.incidents.begin(),
                   simulation.incidents.end());
  for (const v1::Placement& placement : simulation.placements) {
    if (placement.among_workers()) incidents.emplace_back("among workers");
    if (placement.trials_size() > 1) incidents.emplace_back("dealt by speed");
  }
}

TEST(SimulationTest, RunsEndOnTheSameBitsThroughAnyFaults) {
  std::vector<std::string> incidents;
  if (const char* const seed = std::getenv("LOCKSTEP_SEED"))
    return Storm(std::stoull(seed), incidents);
  const char* const seeds = std::getenv("LOCKSTEP_SEEDS");
  for (uint64_t seed = 0; seed < (seeds ? std::stoull(seeds) : 2000); ++seed) {
    // A CHECK in a core would otherwise end the program without it.
    std::cout << "\rseed " << seed << std::flush;
    Storm(seed, incidents);
    ASSERT_FALSE(HasFailure()) << "replay it with LOCKSTEP_SEED=" << seed;
  }
  std::cout << "\n";
  // The storms must really have reached each kind of recovery.
  for (const char* kind :
       {"died or was cut off, holding", "in the first pass", "fell silent",
        "used no CPU", "was told to stop", "is damaged",
        "every worker was waiting", "disk failure", "cannot reach",
        "among workers", "dealt by speed"}) {
    EXPECT_TRUE(std::ranges::any_of(incidents, [&](const std::string& text) {
      return absl::StrContains(text, kind);
    })) << kind;
  }
}

TEST(SimulationTest, ADivergedReplicaIsNamedAndLeavesNoTrace) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const int workers = 2 + seed % 3;
    Simulation simulation(seed, workers);
    const TinyJob& job = TinyJobs()[seed % TinyJobs().size()];
    v1::JobSpec spec = job.spec;
    spec.set_workers(workers);
    spec.mutable_checkpoint()->set_every_steps(3);
    simulation.Want(job, spec, spec.epochs());
    simulation.timeline.After(simulation.timeline.UpTo(3000),
                              [&] { simulation.cluster.CorruptWorker(1); });
    simulation.RunToTheEnd();
    EXPECT_THAT(simulation.incidents,
                Contains(HasSubstr(
                    workers == 2 ? "diverged from each other"
                                 : "worker w1 diverged from the others")));
  }
}

TEST(SimulationTest, AWorkerThatHasLostItsDeviceFailsNoRun) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Simulation simulation(seed, 2 + seed % 3);
    simulation.cluster.LoseDevice(seed % 2);
    const TinyJob& job = TinyJobs()[0];
    v1::JobSpec spec = job.spec;
    spec.set_workers(simulation.cluster.workers());
    simulation.Want(job, spec, spec.epochs());
    simulation.RunToTheEnd();
    EXPECT_THAT(simulation.incidents,
                testing::ElementsAre("worker w: the GPU is gone"));
  }
}

TEST(SimulationTest, ARunFromOlderArithmeticGoesOnWithANotice) {
  Simulation simulation(1, 1);
  v1::JobSpec spec = TinyJobs()[0].spec;
  spec.set_name("older");
  simulation.Want(TinyJobs()[0], spec, spec.epochs());
  simulation.RunToTheEnd();
  EXPECT_THAT(simulation.incidents,
              testing::ElementsAre(HasSubstr("its digest may differ")));
}

TEST(SimulationTest, AThousandWorkersEndOnOneWorkersBits) {
  const TinyJob job =
      TrainUnbroken({"name=wide", "lanes=1024", "batch_size=1024", "epochs=3"});
  v1::JobSpec spec = job.spec;
  spec.set_workers(1000);
  for (const int seed : {0, 1}) {
    Simulation simulation(seed, 1000);
    simulation.Want(job, spec, spec.epochs());
    simulation.RunToTheEnd();
    ASSERT_EQ(simulation.placements.size(), 1);
    EXPECT_EQ(simulation.placements[0].among_workers(), seed == 1);
    EXPECT_EQ(
        simulation.cluster.core()->runs().all().at(1).stopped->workers_size(),
        1000);
    EXPECT_THAT(simulation.incidents, testing::IsEmpty());
  }
}

TEST(SimulationTest, ASlowStepIsNoFailure) {
  Simulation simulation(1, 2);
  const TinyJob& job = TinyJobs()[0];
  simulation.Want(job, job.spec, job.spec.epochs());
  simulation.timeline.After(absl::Seconds(3), [&] {
    EXPECT_TRUE(simulation.cluster.core()->IsLive(1));
    simulation.cluster.SlowWorker(0, absl::Seconds(100));
  });
  simulation.RunToTheEnd();
  EXPECT_THAT(simulation.incidents, testing::IsEmpty());
}

}  // namespace
}  // namespace lockstep::simulation
