// A fixture for telling stories about the coordinator. The test plays the
// workers and the disk by hand, so nothing is trained and no time passes.
//
// Every run has 4 lanes and 3 epochs of 10 steps. Worker N is named "wN".
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/base/numerics_version.h"
#include "common/protocol/file_pieces.h"
#include "common/protocol/reducer.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/core/carry_out.h"
#include "coordinator/state/run_commands.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep::coordinator {

inline constexpr int kScriptStepsPerEpoch = 10;

inline v1::JobSpec ScriptJob() {
  return SmallJob({"lanes=4", "batch_size=4", "epochs=3"});
}

inline v1::Plan ScriptPlan() {
  v1::Plan plan;
  plan.set_lanes(4);
  plan.set_train_rows(4 * kScriptStepsPerEpoch);
  plan.set_weight_count(1);
  plan.set_numerics_version(kNumericsVersion);
  return plan;
}

// What a replica reports after `steps`. A sound one has no `flaw`.
inline v1::Report StateAt(int64_t steps, const std::string& flaw = "") {
  v1::Report report;
  report.mutable_state()->set_digest(absl::StrCat("step ", steps, flaw));
  v1::Outcome& outcome = *report.mutable_state()->mutable_outcome();
  outcome.set_steps(steps);
  outcome.set_epochs(steps / kScriptStepsPerEpoch);
  for (int epoch = 1; epoch <= outcome.epochs(); ++epoch) {
    report.add_epochs()->set_epoch(epoch);
    report.mutable_epochs(epoch - 1)->set_steps(epoch * kScriptStepsPerEpoch);
  }
  return report;
}

// A subclass says how events reach the core.
class Script : public testing::Test, public Ports {
 protected:
  using Lines = std::vector<std::string>;
  using Command = absl::FunctionRef<absl::StatusOr<Effects>(const StoredRun&)>;

  virtual absl::Status Change(
      absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) = 0;
  virtual void Receive(WorkerId worker, v1::WorkerMessage message) = 0;

  void Tell(absl::FunctionRef<Effects(Core&)> tell) {
    Change(tell).IgnoreError();
  }

  // A run with `workers` takes no more than that many.
  absl::Status Submit(int workers = 0) {
    v1::SubmitRequest request;
    *request.mutable_job() = ScriptJob();
    if (workers > 0) request.mutable_job()->set_workers(workers);
    return Change([&](Core& core) {
      return SubmitRun(core.runs(), request, nullptr, core.context());
    });
  }

  absl::Status Do(Command command, RunId run = 1) {
    return Change(
        [&](Core& core) { return command(core.runs().all().at(run)); });
  }

  static absl::StatusOr<Effects> Resume(const StoredRun& run) {
    return ResumeRun(run, run.job, /*live=*/false);
  }

  // Submits a run, and has these new workers plan it and start it at step 0.
  // To leave workers for a later run, it must be `pinned` to these.
  void StartRun(const std::vector<WorkerId>& workers, bool pinned = false) {
    ASSERT_OK(Submit(pinned ? workers.size() : 0));
    for (const WorkerId worker : workers) Attach(worker);
    for (const WorkerId worker : workers) HaltEmpty(worker);
    v1::WorkerMessage message;
    *message.mutable_plan() = ScriptPlan();
    Say(workers[0], message);
    for (const WorkerId worker : workers) HaltEmpty(worker);
    for (const WorkerId worker : workers)
      ASSERT_THAT(Heard(worker), testing::Contains(testing::EndsWith("seed")));
  }

  void Attach(WorkerId worker) {
    v1::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_numerics_version(kNumericsVersion);
    hello.set_name(absl::StrCat("w", worker));
    hello.set_lineage(StateOf(worker).order.lineage());
    ASSERT_OK(Change([&](Core& core) -> absl::StatusOr<Effects> {
      EXPECT_EQ(core.Attach(worker, hello), absl::OkStatus());
      return Effects();
    }));
  }

  void Kill(WorkerId worker) {
    Tell([&](Core& core) { return core.Detach(worker); });
  }

  // Sends it in the last generation that the worker has heard of, unless the
  // message names another.
  void Say(WorkerId worker, v1::WorkerMessage message) {
    if (!message.has_generation())
      message.set_generation(StateOf(worker).generation);
    Receive(worker, std::move(message));
  }

  // These two answer a halt.
  void HaltEmpty(WorkerId worker) {
    v1::WorkerMessage message;
    message.mutable_halted();
    Say(worker, message);
  }
  void HaltWith(WorkerId worker, const v1::Report& state) {
    v1::WorkerMessage message;
    message.mutable_halted()->set_lineage(StateOf(worker).order.lineage());
    *message.mutable_halted()->mutable_report() = state;
    Say(worker, message);
  }

  // A gradient of one weight. The worker must hold 1, 2 or 4 aligned lanes.
  v1::WorkerMessage Part(WorkerId worker, int64_t round, float gradient) {
    const ScriptedWorker state = StateOf(worker);
    v1::WorkerMessage message;
    message.set_generation(state.generation);
    v1::SumChunk& part = *message.mutable_part();
    part.set_round(round);
    part.set_first_lane(state.order.first_lane());
    part.set_lane_count(state.order.lane_count());
    part.set_gradient(CopyToCord({gradient}));
    return message;
  }
  void SendPart(WorkerId worker, int64_t round, float gradient) {
    Say(worker, Part(worker, round, gradient));
  }

  void Report(WorkerId worker, const v1::Report& state, bool saving = false) {
    v1::WorkerMessage message;
    *message.mutable_report() = state;
    message.mutable_report()->set_saving(saving);
    Say(worker, message);
  }

  void ReportProgress(WorkerId worker, int64_t steps) {
    v1::WorkerMessage message;
    message.mutable_progress()->set_steps(steps);
    Say(worker, message);
  }

  // The file's bytes are the state's digest, such as "step 7".
  void SendCheckpoint(WorkerId worker, const v1::Report& state) {
    SendCheckpoint(worker, state, state.state().digest());
  }
  void SendCheckpoint(WorkerId worker, const v1::Report& state,
                      std::string_view bytes) {
    v1::WorkerMessage message;
    *message.mutable_checkpoint()->mutable_state() = state.state();
    *message.mutable_checkpoint()->mutable_piece() =
        CutIntoPieces(absl::Cord(bytes), 0, bytes.size(), kChunkBytes).at(0);
    Say(worker, message);
  }

  // Does the writes and reads that the core has asked for, until it asks for no
  // more.
  void FinishDiskWork() {
    while (true) {
      std::unique_lock lock(mutex_);
      if (disk_tasks_.empty()) return;
      const auto task = disk_tasks_.front();
      disk_tasks_.erase(disk_tasks_.begin());
      if (const auto* write = std::get_if<WriteTask>(&task)) {
        const absl::Status written = disk_;
        if (written.ok()) files_[write->file] += std::string(write->bytes);
        lock.unlock();
        Tell([&](Core& core) { return core.FileWritten(write->run, written); });
        continue;
      }
      const auto& read = std::get<ReadTask>(task);
      const absl::StatusOr<FileData> data =
          files_.contains(read.file)
              ? ReadFor(read, FileInMemory(files_[read.file]))
              : absl::NotFoundError(read.file);
      lock.unlock();
      Tell([&](Core& core) { return core.FileRead(read.run, data); });
    }
  }

  // Until it is set to OK again, all writes fail with `status`.
  void SetDisk(const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    disk_ = status;
  }

  // Returns what the worker was told since the last call.
  Lines Heard(WorkerId worker) {
    const std::lock_guard lock(mutex_);
    return std::exchange(workers_[worker].heard, {});
  }

  // Returns the run as a client sees it.
  v1::Run View(RunId run = 1) {
    v1::Run view;
    Tell([&](Core& core) {
      view = core.Describe(core.runs().all().at(run));
      return Effects();
    });
    return view;
  }

  Lines Incidents() {
    const std::lock_guard lock(mutex_);
    Lines texts;
    for (const v1::JournalRecord& record : journal_) {
      if (record.has_incident()) texts.push_back(record.incident().text());
    }
    return texts;
  }

  int RecordedEpochs(RunId run = 1) {
    const std::lock_guard lock(mutex_);
    int epochs = 0;
    for (const v1::JournalRecord& record : journal_)
      epochs += record.run() == run && record.has_epoch() ? 1 : 0;
    return epochs;
  }

  int RecordedCheckpoints() {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(journal_, &v1::JournalRecord::has_saved);
  }

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override {
    const std::lock_guard lock(mutex_);
    if (disk_.ok())
      journal_.insert(journal_.end(), records.begin(), records.end());
    return disk_;
  }
  void Send(const Effects::Envelope& envelope) override {
    const std::lock_guard lock(mutex_);
    const v1::CoordinatorMessage& message = *envelope.message;
    ScriptedWorker& worker = workers_[envelope.to];
    if (message.has_halt()) worker.generation = message.generation();
    if (message.has_train()) worker.order = message.train();
    worker.heard.push_back(InWords(message));
  }
  void HangUp(WorkerId worker) override {
    const std::lock_guard lock(mutex_);
    workers_[worker].heard.emplace_back("hang up");
  }
  void Write(WriteTask task) override {
    const std::lock_guard lock(mutex_);
    disk_tasks_.emplace_back(std::move(task));
  }
  void Read(ReadTask task) override {
    const std::lock_guard lock(mutex_);
    disk_tasks_.emplace_back(std::move(task));
  }
  void Remove(const std::string& file) override {
    const std::lock_guard lock(mutex_);
    files_.erase(file);
  }

  // A test whose core has no thread may use these two directly.
  std::vector<v1::JournalRecord> journal_;
  std::map<std::string, std::string> files_;

 private:
  struct ScriptedWorker {
    uint64_t generation = 0;
    v1::TrainOrder order;  // The last that it got.
    Lines heard;
  };

  static std::string InWords(const v1::CoordinatorMessage& message) {
    if (message.has_file()) return "file: " + message.file().data();
    if (message.has_sum()) {
      float sum = 0;
      CopyFromCord(message.sum().gradient(), {&sum, 1});
      return absl::StrCat("sum ", sum);
    }
    if (message.has_train()) {
      const v1::TrainOrder& order = message.train();
      const Lines starts = {"seed", "own state", "checkpoint", "model", "peer"};
      return absl::StrCat("train lanes ", order.first_lane(), "-",
                          order.first_lane() + order.lane_count() - 1, " from ",
                          starts.at(order.start()));
    }
    return std::string(v1::CoordinatorMessage::descriptor()
                           ->FindFieldByNumber(message.kind_case())
                           ->name());
  }

  ScriptedWorker StateOf(WorkerId worker) {
    const std::lock_guard lock(mutex_);
    return workers_[worker];
  }

  std::mutex mutex_;
  std::map<WorkerId, ScriptedWorker> workers_;
  std::vector<std::variant<WriteTask, ReadTask>> disk_tasks_;
  absl::Status disk_;
};

}  // namespace lockstep::coordinator
