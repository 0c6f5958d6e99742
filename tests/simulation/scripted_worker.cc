#include "tests/simulation/scripted_worker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "glog/logging.h"

namespace lockstep::simulation {

v1::TrainOrder OrderFor(const TinyJob& job, LaneRange lanes) {
  v1::TrainOrder order;
  *order.mutable_job() = job.spec;
  *order.mutable_plan() = TinyPlan(job.spec);
  order.set_first_lane(lanes.first);
  order.set_lane_count(lanes.count);
  order.set_lineage(kLineage);
  // The 21 weights of a tiny job then take three chunks, beside the metrics'.
  order.set_chunk_bytes(8 * sizeof(float));
  return order;
}

ScriptedWorker::ScriptedWorker(int64_t memory_bytes, FilePacing files)
    : driver({.name = "w1",
              .memory_bytes = memory_bytes,
              .max_scan_tasks = 2,
              .files = files},
             machine, *this) {}

v1::Halted ScriptedWorker::Halt() {
  sent_.clear();
  v1::CoordinatorMessage message;
  message.set_generation(generation() + 1);
  message.mutable_halt();
  driver.Handle(message);
  return TakeOne(v1::WorkerMessage::kHalted).halted();
}

void ScriptedWorker::Send(const v1::PlanOrder& order) {
  v1::CoordinatorMessage message;
  *message.mutable_plan() = order;
  Deliver(message);
}

void ScriptedWorker::Send(const v1::TrainOrder& order) {
  v1::CoordinatorMessage message;
  *message.mutable_train() = order;
  Deliver(message);
}

void ScriptedWorker::Send(const v1::FilePiece& piece) {
  v1::CoordinatorMessage message;
  *message.mutable_file() = piece;
  Deliver(message);
}

void ScriptedWorker::Send(const v1::SumChunk& total) {
  v1::CoordinatorMessage message;
  *message.mutable_sum() = total;
  Deliver(message);
}

void ScriptedWorker::SendSave() {
  v1::CoordinatorMessage message;
  message.mutable_save();
  Deliver(message);
}

void ScriptedWorker::SendSaved() {
  v1::CoordinatorMessage message;
  message.mutable_saved();
  Deliver(message);
}

void ScriptedWorker::SendForget() {
  v1::CoordinatorMessage message;
  message.mutable_forget();
  Deliver(message);
}

void ScriptedWorker::Deliver(v1::CoordinatorMessage& message) {
  message.set_generation(generation());
  driver.Handle(message);
}

void ScriptedWorker::Work() {
  while (driver.HasWork()) driver.DoWork();
}

void ScriptedWorker::WorkUntilStep(int64_t step) {
  while (!driver.core().trainer() || steps() < step) {
    CHECK(driver.HasWork()) << "it waits before step " << step;
    driver.DoWork();
  }
}

int64_t ScriptedWorker::steps() const {
  CHECK(driver.core().trainer());
  return driver.core().trainer()->progress().steps();
}

std::vector<v1::WorkerMessage> ScriptedWorker::Take(
    v1::WorkerMessage::KindCase kind) {
  const auto matches = [&](const v1::WorkerMessage& message) {
    return message.kind_case() == kind;
  };
  std::vector<v1::WorkerMessage> taken;
  std::ranges::copy_if(sent_, std::back_inserter(taken), matches);
  std::erase_if(sent_, matches);
  return taken;
}

v1::WorkerMessage ScriptedWorker::TakeOne(v1::WorkerMessage::KindCase kind) {
  const std::vector<v1::WorkerMessage> taken = Take(kind);
  CHECK_EQ(taken.size(), 1) << "messages of kind " << kind;
  return taken[0];
}

void ScriptedWorker::ToCoordinator(v1::WorkerMessage message) {
  CHECK_EQ(message.generation(), generation());
  sent_.push_back(std::move(message));
}

void ScriptedWorker::ToPeer(worker::Effects::PeerEnvelope envelope) {
  sent_to_peers.push_back(envelope.Release());
}

std::optional<Incoming> ScriptedWorker::Poll() {
  if (interruptions.empty()) return std::nullopt;
  Incoming message = std::move(interruptions.front());
  interruptions.pop_front();
  return message;
}

}  // namespace lockstep::simulation
