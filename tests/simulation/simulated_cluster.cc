#include "tests/simulation/simulated_cluster.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/numerics_version.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "glog/logging.h"

namespace lockstep::simulation {
namespace {

using coordinator::Core;

// Small enough for a gradient and a checkpoint to take several.
constexpr int64_t kGradientChunkBytes = 48;
constexpr int64_t kFileChunkBytes = 1500;
constexpr absl::Duration kKeepalive = absl::Seconds(4);

// Where the workers talk to each other, every state counts as large.
FilePacing PacingFor(coordinator::Reduce reduce) {
  FilePacing pacing = {kFileChunkBytes};
  if (reduce == coordinator::Reduce::kWorkers)
    pacing.window_bytes = kFileChunkBytes;
  return pacing;
}

// Changes the total that the worker is about to apply. If it is about to
// compute instead, that overwrites the change, and `due` stays.
void WorkOnCorruptedTotal(worker::Driver& driver, bool& due) {
  const Trainer* const trainer = driver.core().trainer();
  if (!trainer || trainer->awaits_statistics() || trainer->gradient(0).empty())
    return driver.DoWork();
  const int64_t steps = trainer->progress().steps();
  trainer->gradient(0).back() += 1;
  driver.DoWork();
  due = trainer->progress().steps() == steps;
}

}  // namespace

SimulatedCluster::SimulatedCluster(Timeline& timeline, int workers,
                                   coordinator::Reduce reduce)
    : timeline_(timeline), reduce_(reduce), workers_(workers) {
  StartCoordinator();
  timeline_.Every(absl::Milliseconds(250), [this] {
    Tell([&](Core& core) { return core.Tick(timeline_.now()); });
  });
  for (Worker& worker : workers_) {
    worker.cluster = this;
    worker.machine.read_file = [this](const std::string& name) {
      return files.contains(name) ? files[name] : "";
    };
    worker.machine.clock = [this] { return timeline_.now(); };
    timeline_.Every(absl::Milliseconds(400) + timeline_.UpTo(100),
                    [&] { Pulse(worker); });
  }
}

void SimulatedCluster::StartCoordinator() {
  core_ = std::make_unique<Core>(
      coordinator::CoreOptions{.process_id = ++incarnation_,
                               .silence_limit = absl::Seconds(3),
                               .stall_limit = absl::Seconds(4),
                               .files = PacingFor(reduce_),
                               .sum_chunk_bytes = kGradientChunkBytes,
                               .reduce = reduce_});
  for (const v1::JournalRecord& record : std::exchange(doubtful_, {}))
    journal_.push_back(record);
  // The store replays run by run, not in the order of writing.
  std::ranges::stable_sort(journal_, {}, &v1::JournalRecord::run);
  for (const v1::JournalRecord& record : journal_)
    CHECK_EQ(core_->Apply(record), absl::OkStatus());
  unfinished_files.clear();
  const std::set<std::string> named = core_->runs().Files();
  std::erase_if(files,
                [&](const auto& file) { return !named.contains(file.first); });
  Tell([&](Core& core) { return core.Tick(timeline_.now()); });
}

absl::Status SimulatedCluster::Change(
    absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) {
  if (!core_) return absl::UnavailableError("the coordinator is down");
  ABSL_ASSIGN_OR_RETURN(Effects effects, decide(*core_));
  return CarryOut(std::move(effects), *core_, *this);
}

void SimulatedCluster::Tell(absl::FunctionRef<Effects(Core&)> tell) {
  Change(tell).IgnoreError();
}

absl::Status SimulatedCluster::Journal(
    absl::Span<const v1::JournalRecord> records) {
  if (timeline_.OneIn(odds.failed_write)) {
    if (timeline_.OneIn(2)) doubtful_.assign(records.begin(), records.end());
    return absl::InternalError("simulated disk failure");
  }
  doubtful_.clear();
  for (const v1::JournalRecord& record : records)
    on_record(journal_.emplace_back(record));
  return absl::OkStatus();
}

void SimulatedCluster::OnDisk(std::function<void()> task) {
  disk_free_ = std::max(disk_free_, timeline_.now()) +
               timeline_.UpTo(timeline_.OneIn(10) ? 2000 : 60);
  timeline_.At(disk_free_,
               [this, task = std::move(task), incarnation = incarnation_] {
                 if (core_ && incarnation == incarnation_) task();
               });
}

void SimulatedCluster::Write(coordinator::WriteTask task) {
  OnDisk([this, task] {
    const bool fails = timeline_.OneIn(odds.failed_write);
    std::string& bytes = unfinished_files[task.file] += std::string(task.bytes);
    if (task.last && !fails) files[task.file] = std::move(bytes);
    if (task.last || fails) unfinished_files.erase(task.file);
    Tell([&](Core& core) {
      return core.FileWritten(
          task.run, fails ? absl::InternalError("simulated disk failure")
                          : absl::OkStatus());
    });
  });
}

void SimulatedCluster::Read(coordinator::ReadTask task) {
  OnDisk([this, task] {
    const absl::StatusOr<coordinator::FileData> data =
        files.contains(task.file)
            ? ReadFor(task, FileInMemory(files[task.file]))
            : absl::NotFoundError(task.file);
    Tell([&](Core& core) { return core.FileRead(task.run, data); });
  });
}

void SimulatedCluster::Remove(const std::string& file) {
  OnDisk([this, file] {
    files.erase(file);
    unfinished_files.erase(file);
  });
}

void SimulatedCluster::Transmit(Worker& worker, absl::Time& last,
                                const std::function<void()>& deliver) {
  if (timeline_.now() < worker.cut_until || timeline_.OneIn(odds.lost)) return;
  last = std::max(last, timeline_.now() + timeline_.UpTo(15));
  timeline_.At(timeline_.OneIn(odds.late) ? last + timeline_.UpTo(3000) : last,
               deliver);
  if (timeline_.OneIn(odds.repeated)) {
    timeline_.At(last + timeline_.UpTo(timeline_.OneIn(2) ? 20 : 3000),
                 deliver);
  }
}

void SimulatedCluster::Send(const Effects::Envelope& envelope) {
  const auto stream = streams_.find(envelope.to);
  if (stream == streams_.end()) return;
  Worker& worker = *stream->second;
  Transmit(worker, worker.last_down, [this, &worker, envelope] {
    Deliver(worker, envelope.to, *envelope.message);
  });
}

void SimulatedCluster::Deliver(Worker& worker, coordinator::WorkerId stream,
                               const v1::CoordinatorMessage& message) {
  if (worker.stream != stream) return;
  if (const absl::Time free = std::max(worker.frozen_until, worker.busy_until);
      timeline_.now() < free) {
    timeline_.At(free, [this, &worker, stream, message] {
      Deliver(worker, stream, message);
    });
    return;
  }
  worker.worked = true;
  worker.driver->Handle(message);
  KeepWorking(worker);
}

void SimulatedCluster::SendToPeer(Worker& from, int rank, Worker& to,
                                  const v1::PeerMessage& message) {
  if (!to.driver || from.fenced || to.fenced) {
    v1::WorkerMessage complaint;
    complaint.set_generation(message.generation());
    complaint.set_unreachable(rank);
    return SendToCoordinator(from, complaint);
  }
  if (timeline_.now() < to.cut_until) return;
  Transmit(from, from.last_sideways,
           [this, &to, message] { DeliverFromPeer(to, message); });
}

void SimulatedCluster::DeliverFromPeer(Worker& worker,
                                       v1::PeerMessage message) {
  if (!worker.driver) return;
  if (const absl::Time free = std::max(worker.frozen_until, worker.busy_until);
      timeline_.now() < free) {
    timeline_.At(
        free, [this, &worker, message] { DeliverFromPeer(worker, message); });
    return;
  }
  if ((message.has_sum() || message.has_part()) && worker.working &&
      timeline_.OneIn(2))
    return worker.unread.push_back(std::move(message));
  worker.worked = true;
  worker.driver->Handle(message);
  KeepWorking(worker);
}

std::optional<Incoming> SimulatedCluster::Interrupt(Worker& worker) {
  if (worker.unread.empty() || timeline_.OneIn(2)) return std::nullopt;
  v1::PeerMessage message = std::move(worker.unread.front());
  worker.unread.pop_front();
  return message;
}

void SimulatedCluster::SendToCoordinator(Worker& worker,
                                         const v1::WorkerMessage& message) {
  const auto deliver = [this, stream = worker.stream, message] {
    if (streams_.contains(stream))
      Tell([&](Core& core) { return core.Handle(stream, message); });
  };
  // Training goes on while a checkpoint trickles out.
  Transmit(worker,
           message.has_checkpoint() ? worker.last_trickled : worker.last_up,
           deliver);
  if (message.has_checkpoint()) worker.last_trickled += timeline_.UpTo(40);
}

// Each piece of work takes a random time, so the coordinator assigns the lanes
// in all kinds of ways.
void SimulatedCluster::KeepWorking(Worker& worker) {
  if (!worker.driver || !worker.driver->HasWork() ||
      std::exchange(worker.working, true))
    return;
  timeline_.At(
      std::max({timeline_.now(), worker.frozen_until, worker.busy_until}) +
          timeline_.UpTo(120),
      [this, &worker] {
        worker.working = false;
        if (worker.driver && timeline_.now() >= std::max(worker.frozen_until,
                                                         worker.busy_until)) {
          worker.worked = true;
          worker.corrupt ? WorkOnCorruptedTotal(*worker.driver, worker.corrupt)
                         : worker.driver->DoWork();
        }
        for (v1::PeerMessage& message : std::exchange(worker.unread, {}))
          DeliverFromPeer(worker, std::move(message));
        KeepWorking(worker);
      });
}

// What a worker's daemon does by the clock: start, attach and send heartbeats.
void SimulatedCluster::Pulse(Worker& worker) {
  const absl::Time now = timeline_.now();
  if (now < worker.down_until || now < worker.frozen_until) return;
  if (!worker.driver || (worker.leaving && worker.stream == 0)) {
    worker.driver = std::make_unique<worker::Driver>(
        worker::CoreOptions{
            .name = "w", .max_scan_tasks = 2, .files = PacingFor(reduce_)},
        worker.machine, worker);
    worker.leaving = false;
  }
  if (worker.stream != 0) {
    v1::WorkerMessage message;
    v1::Heartbeat& heartbeat = *message.mutable_heartbeat();
    heartbeat.set_worked(std::exchange(worker.worked, false));
    heartbeat.set_busy_seconds(
        now < worker.busy_until ? absl::ToDoubleSeconds(now - worker.busy_since)
                                : 0);
    heartbeat.set_blocked_seconds(worker.blocked ? heartbeat.busy_seconds()
                                                 : 0);
    heartbeat.set_leaving(worker.leaving);
    SendToCoordinator(worker, message);
  } else if (core_ && now >= worker.cut_until) {
    v1::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_numerics_version(kNumericsVersion);
    hello.set_name(absl::StrCat("w", &worker - workers_.data()));
    hello.set_lineage(worker.driver->core().lineage());
    hello.set_address(absl::StrCat(&worker - workers_.data()));
    worker.stream = ++last_stream_;
    streams_[worker.stream] = &worker;
    CHECK_EQ(core_->Attach(worker.stream, hello), absl::OkStatus());
    Tell([](Core&) { return Effects(); });
  }
}

// Each end learns of it in its own time.
void SimulatedCluster::BreakStream(Worker& worker) {
  const coordinator::WorkerId stream = std::exchange(worker.stream, 0);
  if (worker.driver) worker.driver->Disconnect();
  timeline_.At(
      std::max(timeline_.now(), worker.cut_until) + timeline_.UpTo(300),
      [this, stream] {
        if (streams_.erase(stream) > 0)
          Tell([&](Core& core) { return core.Detach(stream); });
      });
}

void SimulatedCluster::HangUp(coordinator::WorkerId stream) {
  const auto found = streams_.extract(stream);
  if (!found) return;
  Worker& worker = *found.mapped();
  timeline_.At(
      std::max({timeline_.now(), worker.frozen_until, worker.cut_until}) +
          timeline_.UpTo(300),
      [this, &worker, stream] {
        if (worker.stream == stream) BreakStream(worker);
      });
}

void SimulatedCluster::CrashCoordinator(absl::Duration time) {
  if (!core_) return;
  core_.reset();
  while (!streams_.empty()) HangUp(streams_.begin()->first);
  timeline_.After(time, [this] { StartCoordinator(); });
}

void SimulatedCluster::CrashWorker(int index, absl::Duration time) {
  Worker& worker = workers_[index];
  worker.driver.reset();
  worker.down_until = timeline_.now() + time;
  BreakStream(worker);
}

void SimulatedCluster::FreezeWorker(int index, absl::Duration time) {
  workers_[index].frozen_until = timeline_.now() + time;
}

void SimulatedCluster::BlockWorker(int index, absl::Duration time) {
  SlowWorker(index, time);
  workers_[index].blocked = true;
}

void SimulatedCluster::SlowWorker(int index, absl::Duration time) {
  Worker& worker = workers_[index];
  worker.busy_since = timeline_.now();
  worker.busy_until = timeline_.now() + time;
  worker.blocked = false;
}

void SimulatedCluster::CutOffWorker(int index, absl::Duration time) {
  Worker& worker = workers_[index];
  worker.cut_until = timeline_.now() + time;
  if (time < kKeepalive) return;
  timeline_.After(kKeepalive, [this, &worker, stream = worker.stream] {
    if (worker.stream == stream) BreakStream(worker);
  });
}

void SimulatedCluster::StopWorker(int index) { workers_[index].leaving = true; }

}  // namespace lockstep::simulation
