// A whole cluster in one thread: the real cores of a coordinator and its
// workers, on a simulated network and disk that a test can make fail.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/core/carry_out.h"
#include "coordinator/core/core.h"
#include "tests/simulation/timeline.h"
#include "tests/simulation/tiny_jobs.h"
#include "worker/driver/driver.h"

namespace lockstep::simulation {

using coordinator::Effects;

// How often each thing goes wrong: once in so many, or never for 0.
struct Odds {
  int lost = 0;
  int repeated = 0;
  int late = 0;
  int failed_write = 0;
};

// It stands in for the daemons, and so sends the heartbeats too.
class SimulatedCluster final : private coordinator::Ports {
 public:
  SimulatedCluster(Timeline& timeline, int workers, coordinator::Reduce reduce);

  // Unavailable while the coordinator is down.
  absl::Status Change(
      absl::FunctionRef<absl::StatusOr<Effects>(coordinator::Core&)> decide);
  // Null while it is down.
  const coordinator::Core* core() const { return core_.get(); }
  int workers() const { return static_cast<int>(workers_.size()); }

  // Each lasts for `time`, after which the victim is back.
  void CrashCoordinator(absl::Duration time);
  void CrashWorker(int index, absl::Duration time);
  void FreezeWorker(int index, absl::Duration time);
  void BlockWorker(int index, absl::Duration time);
  void SlowWorker(int index, absl::Duration time);
  void CutOffWorker(int index, absl::Duration time);
  // Cuts it off from the other workers for good, but not from the coordinator.
  void FenceWorker(int index) { workers_[index].fenced = true; }
  // Makes its device fail for good.
  void LoseDevice(int index) { workers_[index].machine.device_is_lost = true; }
  // As SIGTERM does. It is restarted once it has left.
  void StopWorker(int index);
  // Changes the next gradient that the worker gets, as failing memory might.
  void CorruptWorker(int index) { workers_[index].corrupt = true; }

  Odds odds;
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> unfinished_files;
  // Sees each record as it becomes durable.
  std::function<void(const v1::JournalRecord&)> on_record;

 private:
  struct Worker final : worker::Transport {
    void ToCoordinator(v1::WorkerMessage message) override {
      cluster->SendToCoordinator(*this, message);
    }
    // A worker's address is its index.
    void ToPeer(worker::Effects::PeerEnvelope envelope) override {
      cluster->SendToPeer(*this, envelope.rank,
                          cluster->workers_[std::stoi(envelope.address)],
                          envelope.Release());
    }
    std::optional<Incoming> Poll() override {
      return cluster->Interrupt(*this);
    }
    // Messages that are on their way still arrive, and must do no harm.
    void HangUpOnPeers() override {}

    SimulatedCluster* cluster = nullptr;
    MemoryMachine machine;
    std::unique_ptr<worker::Driver> driver;  // Null while it is down.
    coordinator::WorkerId stream = 0;  // As the worker sees it; 0 for none.
    absl::Time down_until;
    absl::Time frozen_until;
    absl::Time cut_until;
    // The piece of work under way, which takes CPU or does not.
    absl::Time busy_since;
    absl::Time busy_until;
    bool blocked = false;
    bool working = false;
    bool worked = false;
    bool leaving = false;
    bool corrupt = false;
    bool fenced = false;
    std::deque<v1::PeerMessage> unread;  // They came while it had work to do.
    absl::Time last_up;                  // Streams keep their order, both ways.
    absl::Time last_down;
    absl::Time last_trickled;
    absl::Time last_sideways;
  };

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override;
  void Send(const Effects::Envelope& envelope) override;
  void HangUp(coordinator::WorkerId stream) override;
  void Write(coordinator::WriteTask task) override;
  void Read(coordinator::ReadTask task) override;
  void Remove(const std::string& file) override;

  void StartCoordinator();
  void Tell(absl::FunctionRef<Effects(coordinator::Core&)> tell);
  void OnDisk(std::function<void()> task);
  void Transmit(Worker& worker, absl::Time& last,
                const std::function<void()>& deliver);
  void Deliver(Worker& worker, coordinator::WorkerId stream,
               const v1::CoordinatorMessage& message);
  void SendToPeer(Worker& from, int rank, Worker& to,
                  const v1::PeerMessage& message);
  void DeliverFromPeer(Worker& worker, v1::PeerMessage message);
  std::optional<Incoming> Interrupt(Worker& worker);
  void SendToCoordinator(Worker& worker, const v1::WorkerMessage& message);
  void KeepWorking(Worker& worker);
  void Pulse(Worker& worker);
  void BreakStream(Worker& worker);

  Timeline& timeline_;
  const coordinator::Reduce reduce_;
  std::vector<Worker> workers_;
  std::unique_ptr<coordinator::Core> core_;
  uint32_t incarnation_ = 0;
  coordinator::WorkerId last_stream_ = 0;
  std::map<coordinator::WorkerId, Worker*>
      streams_;  // As the coordinator sees them.
  std::vector<v1::JournalRecord> journal_;
  // Reported as failed, yet there after a crash unless a later write takes it
  // back.
  std::vector<v1::JournalRecord> doubtful_;
  absl::Time disk_free_;
};

}  // namespace lockstep::simulation
