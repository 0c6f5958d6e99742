#include "tests/simulation/tiny_jobs.h"

#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/numerics_version.h"
#include "common/model/architecture.h"
#include "glog/logging.h"
#include "tests/small_jobs.h"

namespace lockstep::simulation {
namespace {

constexpr int kWidth = 3;

worker::EncodedRows MakeRows(const Random& random, int64_t count) {
  worker::EncodedRows rows;
  for (int64_t row = 0; row < count; ++row) {
    for (int i = 0; i < kWidth; ++i)
      rows.features.push_back(random.Signed(row * kWidth + i));
    rows.labels.push_back(rows.features.back() + random.Fork(0).Signed(row));
  }
  return rows;
}

TinyJob TrainUnbroken(std::vector<std::string> keys) {
  const std::string model =
      "model=[dense: {units: 4, activation: tanh}, dropout: {rate: 0.2}, "
      "dense: {units: 1}]";
  keys.insert(keys.begin(), {model, "batch_size=7", "lanes=4", "epochs=5",
                             "optimizer.adam.learning_rate=0.2",
                             "data.validation_split=0.3"});
  TinyJob job = {.spec = SmallJob(keys)};
  MemoryHost host;
  v1::PlanOrder order;
  *order.mutable_job() = job.spec;
  const v1::Plan plan = *host.Plan(order);
  const LaneRange all = {0, plan.lanes()};
  const auto trainer =
      *worker::Trainer::Create(**host.NewDevice(), job.spec, plan, all,
                               *host.Load(job.spec, plan, all), {});
  while (!trainer->done()) {
    if (!*trainer->Compute()) continue;
    CHECK_EQ(trainer->Absorb(absl::ZeroDuration()), absl::OkStatus());
    const v1::StateSummary state = Summarize(*trainer->State());
    job.state_digests[Position(state.outcome())] = state.digest();
    job.outcome = state.outcome();
  }
  job.history.assign(trainer->progress().history().begin(),
                     trainer->progress().history().end());
  return job;
}

}  // namespace

const std::vector<TinyJob>& TinyJobs() {
  static const auto& jobs = *new std::vector{
      TrainUnbroken({"name=plain"}),
      TrainUnbroken(
          {"name=stops-early", "epochs=40", "early_stopping.patience=2"}),
      TrainUnbroken({"name=no-validation", "data.validation_split=0",
                     "steps_per_epoch=3", "epochs=7", "optimizer=sgd"}),
      TrainUnbroken({"name=empty-lanes", "lanes=8", "batch_size=5", "epochs=3",
                     "optimizer.sgd.momentum=0.5"})};
  return jobs;
}

absl::StatusOr<v1::Plan> MemoryHost::Plan(const v1::PlanOrder& order) {
  v1::Plan plan;
  for (int i = 0; i < kWidth; ++i)
    plan.mutable_encoding()->add_features()->mutable_number();
  plan.set_train_rows(26);
  plan.set_validation_rows(HasValidation(order.job()) ? 11 : 0);
  plan.set_lanes(LaneCount(order.job()));
  plan.set_weight_count(
      BuildArchitecture(order.job(), kWidth)->network.weight_count());
  plan.set_numerics_version(order.job().name() == "older" ? kNumericsVersion - 1
                                                          : kNumericsVersion);
  return plan;
}

absl::StatusOr<std::vector<worker::LaneRows>> MemoryHost::Load(
    const v1::JobSpec& /*job*/, const v1::Plan& plan, LaneRange held) {
  std::vector<worker::LaneRows> lanes;
  for (int lane = held.first; lane < held.end(); ++lane) {
    const Random random(lane, Random::kDeal);
    lanes.push_back(
        {MakeRows(random.Fork(1),
                  worker::LaneShare(plan.train_rows(), plan.lanes(), lane)),
         MakeRows(random.Fork(2), worker::LaneShare(plan.validation_rows(),
                                                    plan.lanes(), lane))});
  }
  return lanes;
}

absl::StatusOr<Device*> MemoryHost::NewDevice() {
  // It keeps nothing between kernels, so all workers can share one.
  static Device* const device = NewCpuDevice(1).release();
  return device;
}

}  // namespace lockstep::simulation
