#include "worker/driver/driver.h"

#include <functional>
#include <utility>
#include <variant>

#include "common/base/messages.h"
#include "common/data/spec/vocabularies.h"
#include "common/job/data_needs.h"
#include "glog/logging.h"

namespace lockstep::worker {

Driver::Driver(CoreOptions options, Machine& machine, Transport& transport)
    : machine_(machine), transport_(transport), core_(std::move(options)) {}

void Driver::Handle(Incoming message) {
  std::visit(
      [this](auto& each) {
        CarryOut(core_.Handle(std::move(each), machine_.Now()));
      },
      message);
}

void Driver::Disconnect() { CarryOut(core_.Disconnect()); }

void Driver::DoWork() {
  if (!core_.HasWork()) return;
  WorkResult result = std::visit([this](const auto& work) { return Do(work); },
                                 core_.TakeWork(machine_.Now()));
  CarryOut(core_.FinishWork(std::move(result), machine_.Now()));
}

void Driver::CarryOut(Effects effects) {
  if (effects.close_first_pass) {
    planner_.reset();
    scanner_.reset();
  }
  if (effects.drop_rows) {
    CHECK(!core_.trainer());
    rows_.reset();
  }
  if (effects.drop_caches) machine_.DropCaches();
  if (effects.hang_up_on_peers) transport_.HangUpOnPeers();
  if (effects.open_first_pass) {
    CHECK(!scanner_);
    scanner_ = machine_.NewScanner(*effects.open_first_pass);
  }
  if (effects.suspect) machine_.Examine(*effects.suspect);
  for (Effects::PeerEnvelope& envelope : effects.to_peers)
    transport_.ToPeer(std::move(envelope));
  for (v1::WorkerMessage& message : effects.to_coordinator)
    transport_.ToCoordinator(std::move(message));
}

WorkResult Driver::Do(const StartPlanner& /*work*/) {
  CHECK(scanner_);
  absl::StatusOr<std::unique_ptr<Planner>> planner = scanner_->NewPlanner();
  if (absl::IsCancelled(planner.status())) return WorkCancelled{};
  if (!planner.ok()) return PlannerStarted{planner.status()};
  planner_ = *std::move(planner);
  return PlannerStarted{planner_.get()};
}

WorkResult Driver::Do(const ScanFiles& work) {
  CHECK(scanner_);
  FilesScanned scanned = {scanner_->Scan(work.tasks)};
  if (absl::IsCancelled(scanned.results.status())) return WorkCancelled{};
  return scanned;
}

WorkResult Driver::Do(const MergeResults& work) {
  CHECK(planner_);
  for (const v1::ScanResult& result : work.results) {
    if (absl::Status merged = planner_->Merge(result); !merged.ok())
      return ResultsMerged{std::move(merged)};
  }
  return ResultsMerged{};
}

WorkResult Driver::Do(const LoadRows& work) {
  if (LacksVocabularies(work.encoding)) {
    absl::Status fetched = BadInput(
        "the coordinator has no copy of the vocabularies; train the job "
        "afresh");
    for (const v1::StoredFile& file : work.order.ids()) {
      fetched = machine_.FetchVocabularies(file, work.encoding);
      if (!absl::IsInvalidArgument(fetched)) break;
    }
    if (absl::IsCancelled(fetched)) return WorkCancelled{};
    if (!fetched.ok()) return RowsLoaded{fetched};
  }
  const PassCounts passes =
      PassCountsOf(work.order.job(), work.order.plan().train_rows());
  if (rows_ && rows_->Hold(LanesOf(work.order), passes)) return RowsLoaded{};
  // The old rows go first, so that both are never in memory at once.
  rows_.reset();
  std::function<void(double)> progress;
  if (work.report_progress) {
    progress = [this](double share) {
      CarryOut(core_.Handle(TextEncoded{share}));
    };
  }
  auto rows = machine_.OpenRows(work.order, progress);
  if (absl::IsCancelled(rows.status())) return WorkCancelled{};
  if (!rows.ok()) return RowsLoaded{rows.status()};
  rows_ = *std::move(rows);
  return RowsLoaded{};
}

WorkResult Driver::Do(const CreateTrainer& work) {
  CHECK(rows_ && !core_.trainer());
  const absl::StatusOr<Device*> device = machine_.NewDevice();
  // It opened when the worker started, so this is no mistake of the user's.
  if (!device.ok())
    return TrainerCreated{absl::InternalError(device.status().message())};
  return TrainerCreated{Trainer::Create(**device, work.order.job(),
                                        work.order.plan(), LanesOf(work.order),
                                        *rows_, work.state, work.memory_bytes)};
}

WorkResult Driver::Do(const ComputeBatch& work) {
  struct {
    absl::Time since;
    absl::Duration total;
  } reading;
  absl::Duration messaging;
  const StepHooks hooks = {.gradients_ready =
                               [this, &messaging](int64_t first) {
                                 const absl::Time start = machine_.Now();
                                 KeepSumsMoving(first);
                                 messaging += machine_.Now() - start;
                               },
                           .reading =
                               [this, &reading](bool begins) {
                                 const absl::Time now = machine_.Now();
                                 if (!begins)
                                   reading.total += now - reading.since;
                                 reading.since = now;
                               }};
  absl::StatusOr<bool> ends_round = work.trainer.Compute(hooks);
  if (absl::IsCancelled(ends_round.status())) return WorkCancelled{};
  // A GPU's gradient reaches the host only now, all at once.
  if (ends_round.value_or(false) && !work.trainer.holds_all_lanes())
    hooks.gradients_ready(0);
  return BatchComputed{std::move(ends_round), reading.total, messaging};
}

void Driver::KeepSumsMoving(int64_t first_weight) {
  for (bool sent = true; sent;) {
    Effects effects = core_.Handle(GradientsReady{first_weight});
    sent = effects.has_messages();
    CarryOut(std::move(effects));
    while (std::optional<Incoming> message = transport_.Poll())
      Handle(*std::move(message));
  }
}

WorkResult Driver::Do(const ApplyGradients& work) {
  return GradientsApplied{work.trainer.ApplyGradients(work.round_time)};
}

}  // namespace lockstep::worker
