// One worker for scenario tests, in which the test plays the coordinator: it
// sends the orders, says when the worker may work, and reads what comes back.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "tests/simulation/tiny_jobs.h"
#include "worker/driver/driver.h"

namespace lockstep::simulation {

inline constexpr uint64_t kLineage = 77;

// An order to train these lanes of `job` from its seed.
v1::TrainOrder OrderFor(const TinyJob& job, LaneRange lanes);

class ScriptedWorker final : private worker::Transport {
 public:
  explicit ScriptedWorker(int64_t memory_bytes = INT64_MAX,
                          FilePacing files = {1500});

  // Starts the next generation, drops the unread messages, and returns the
  // worker's answer.
  v1::Halted Halt();
  // Each of these sends one message of the current generation.
  void Send(const v1::PlanOrder& order);
  void Send(const v1::TrainOrder& order);
  void Send(const v1::FilePiece& piece);
  void Send(const v1::SumChunk& total);
  void SendSave();
  void SendSaved();
  void SendForget();

  // Works until it must wait for a message.
  void Work();
  // Works until it has done so many steps in all.
  void WorkUntilStep(int64_t step);

  // Removes and returns the messages of one kind that it has sent.
  std::vector<v1::WorkerMessage> Take(v1::WorkerMessage::KindCase kind);
  // Likewise, but it must have sent exactly one.
  v1::WorkerMessage TakeOne(v1::WorkerMessage::KindCase kind);

  uint64_t generation() const { return driver.core().generation(); }
  // It must be training.
  int64_t steps() const;

  MemoryMachine machine;
  worker::Driver driver;
  std::vector<v1::PeerMessage> sent_to_peers;
  // Messages that reach it in the middle of its next step.
  std::deque<Incoming> interruptions;

 private:
  void ToCoordinator(v1::WorkerMessage message) override;
  void ToPeer(worker::Effects::PeerEnvelope envelope) override;
  void HangUpOnPeers() override { sent_to_peers.clear(); }

  std::optional<Incoming> Poll() override;
  void Deliver(v1::CoordinatorMessage& message);

  std::vector<v1::WorkerMessage> sent_;
};

}  // namespace lockstep::simulation
