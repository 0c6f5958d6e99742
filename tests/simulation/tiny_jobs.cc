#include "tests/simulation/tiny_jobs.h"

#include "absl/strings/str_cat.h"
#include "common/base/numerics_version.h"
#include "common/base/random.h"
#include "common/data/columns/id_vocabulary.h"
#include "common/data/loader/memory_rows.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/model/architecture.h"
#include "common/train/trainer.h"
#include "glog/logging.h"
#include "tests/small_jobs.h"

namespace lockstep::simulation {
namespace {

constexpr int kWidth = 3;
constexpr int kIds = 12;

// A job with two inputs has ids in its first column.
void AddIds(const v1::JobSpec& job, v1::Encoding& encoding) {
  for (const v1::InputSpec& input : job.data().inputs())
    encoding.add_inputs()->set_name(input.name());
  for (int i = 1; i < kWidth; ++i) encoding.mutable_features(i)->set_input(1);
  IdCounts counts("");
  for (int i = 0; i < kIds; ++i)
    CHECK_EQ(counts.AddRow({absl::StrCat("user ", i)}), absl::OkStatus());
  v1::Ids& ids = *encoding.mutable_features(0)->mutable_ids();
  CHECK(GrowVocabulary(counts, 1, *ids.mutable_vocabulary()).ok());
}

// Has two stages of tasks, and insists on each result once and in order.
class TinyPlanner final : public Planner {
 public:
  TinyPlanner(const v1::JobSpec& job, const MemoryMachine& machine)
      : name_(job.name()), plan_(TinyPlan(job)), machine_(machine) {}

  int64_t tasks() const override { return merged_ < 5 ? 5 : 8; }
  v1::ScanTask Task(int64_t number) const override {
    CHECK(number >= merged_ && number < tasks());
    v1::ScanTask task;
    task.set_number(number);
    return task;
  }
  absl::Status Merge(const v1::ScanResult& result) override {
    CHECK_EQ(result.number(), merged_++);
    CHECK_EQ(result.unseen(0).value(), name_);
    return machine_.merge_error;
  }
  v1::FirstPassProgress progress() const override {
    v1::FirstPassProgress shown;
    shown.set_tasks_done(merged_);
    return shown;
  }
  const v1::Plan* plan() const override {
    return merged_ == tasks() ? &plan_ : nullptr;
  }

 private:
  const std::string name_;
  const v1::Plan plan_;
  const MemoryMachine& machine_;
  int64_t merged_ = 0;
};

class TinyScanner final : public worker::Scanner {
 public:
  TinyScanner(v1::JobSpec job, MemoryMachine& machine)
      : job_(std::move(job)), machine_(machine) {}

  absl::StatusOr<std::unique_ptr<Planner>> NewPlanner() override {
    return std::make_unique<TinyPlanner>(job_, machine_);
  }
  absl::StatusOr<std::vector<v1::ScanResult>> Scan(
      absl::Span<const v1::ScanTask> tasks) override {
    std::vector<v1::ScanResult> results(tasks.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      results[i].set_number(tasks[i].number());
      results[i].add_unseen()->set_value(job_.name());
    }
    machine_.tasks_scanned += std::ssize(tasks);
    return results;
  }

 private:
  const v1::JobSpec job_;
  MemoryMachine& machine_;
};

}  // namespace

v1::Plan TinyPlan(const v1::JobSpec& job) {
  v1::Plan plan;
  for (int i = 0; i < kWidth; ++i)
    plan.mutable_encoding()->add_features()->mutable_number();
  if (!job.data().inputs().empty()) AddIds(job, *plan.mutable_encoding());
  plan.mutable_encoding()->mutable_label()->set_column(job.data().label(0));
  plan.set_train_rows(26);
  plan.set_validation_rows(HasValidation(job) ? 11 : 0);
  plan.set_lanes(LaneCount(job));
  plan.set_weight_count(
      BuildArchitecture(job, plan.encoding())->model.weight_count());
  plan.set_numerics_version(job.name() == "older" ? kNumericsVersion - 1
                                                  : kNumericsVersion);
  return plan;
}

TinyJob TrainUnbroken(std::vector<std::string> keys) {
  const std::string model =
      "model=[dense: {units: 4, activation: tanh}, dropout: {rate: 0.2}, "
      "dense: {units: 1}]";
  keys.insert(keys.begin(), {model, "batch_size=7", "lanes=4", "epochs=5",
                             "optimizer.adam.learning_rate=0.2",
                             "data.validation_split=0.3"});
  TinyJob job = {.spec = SmallJob(keys)};
  MemoryMachine machine;
  v1::TrainOrder order;
  *order.mutable_job() = job.spec;
  const v1::Plan& plan = *order.mutable_plan() = TinyPlan(job.spec);
  order.set_lane_count(plan.lanes());
  const std::unique_ptr<LaneRows> rows = *machine.OpenRows(order, nullptr);
  TrainingState own;
  const auto trainer = *Trainer::Create(**machine.NewDevice(), job.spec, plan,
                                        {0, plan.lanes()}, *rows, own);
  while (!trainer->done()) {
    if (!*trainer->Compute()) continue;
    CHECK_EQ(trainer->ApplyGradients(absl::ZeroDuration()), absl::OkStatus());
    const v1::StateSummary state = Summarize(*trainer->State());
    job.state_digests[Position(state.outcome())] = state.digest();
    job.outcome = state.outcome();
  }
  job.history.assign(trainer->progress().history().begin(),
                     trainer->progress().history().end());
  return job;
}

const std::vector<TinyJob>& TinyJobs() {
  static const auto& jobs = *new std::vector{
      TrainUnbroken({"name=plain"}),
      TrainUnbroken(
          {"name=stops-early", "epochs=40", "early_stopping.patience=2"}),
      TrainUnbroken({"name=no-validation", "data.validation_split=0",
                     "steps_per_epoch=3", "epochs=7", "optimizer=sgd"}),
      TrainUnbroken({"name=empty-lanes", "lanes=8", "batch_size=5", "epochs=3",
                     "optimizer.sgd.momentum=0.5"}),
      TrainUnbroken(
          {"name=table",
           "data.inputs={user: {ids: user}, rest: {features: [a, b]}}",
           "model=[{name: u, input: user, embedding: {output_dim: 2, lazy: "
           "true}}, {input: [u, rest], concatenate: {}}, dense: {units: 1}]"}),
      NormalizedJob()};
  return jobs;
}

const TinyJob& NormalizedJob() {
  constexpr char kModel[] =
      "model=[dense: {units: 5, activation: tanh}, batch_normalization, "
      "dense: {units: 4, activation: tanh}, batch_normalization, "
      "dense: {units: 1}]";
  static const auto& job = *new TinyJob(TrainUnbroken(
      {"name=normalized", "lanes=8", "batch_size=11", "epochs=3", kModel}));
  return job;
}

std::unique_ptr<worker::Scanner> MemoryMachine::NewScanner(
    const v1::PlanOrder& order) {
  return std::make_unique<TinyScanner>(order.job(), *this);
}

absl::StatusOr<std::unique_ptr<LaneRows>> MemoryMachine::OpenRows(
    const v1::TrainOrder& order,
    const std::function<void(double)>& /*progress*/) {
  if (!rows_error.ok()) return rows_error;
  ++rows_opened;
  const v1::Plan& plan = order.plan();
  auto rows = std::make_unique<MemoryRows>(
      DataConfigOf(order.job()), plan,
      LaneRange{order.first_lane(), order.lane_count()});
  for (const bool validation : {false, true}) {
    for (int64_t position = 0;
         position < (validation ? plan.validation_rows() : plan.train_rows());
         ++position) {
      float* const row = rows->RowAt(validation, position);
      if (row == nullptr) continue;
      const Random random =
          Random(position % plan.lanes(), Random::kRowsToLanes)
              .Fork(validation ? 2 : 1);
      const int64_t index = position / plan.lanes();
      for (int i = 0; i < kWidth; ++i)
        row[i] = random.Signed(index * kWidth + i);
      if (plan.encoding().features(0).has_ids())
        row[0] = 1 + random.Fork(1).Below(index, kIds);
      row[kWidth] = row[kWidth - 1] + random.Fork(0).Signed(index);
    }
  }
  return rows;
}

absl::StatusOr<Device*> MemoryMachine::NewDevice() {
  if (device_is_lost) return absl::InvalidArgumentError("the GPU is gone");
  // It keeps nothing between kernels, so all workers can share one.
  static Device* const cpu = NewCpuDevice(1).release();
  return device ? device.get() : cpu;
}

}  // namespace lockstep::simulation
