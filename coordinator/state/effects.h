// The core's only output. The core does no I/O: it describes what should be
// stored, sent, written and read, and core/carry_out.h has that done.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "proto/journal.pb.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

// Runs count from 1. A worker gets a new id each time it attaches.
using RunId = int64_t;
using WorkerId = int64_t;
inline constexpr RunId kNoRun = 0;

// Appends to a file, which appears on disk only with its `last` bytes. Until
// then, removing it discards what was written.
struct WriteTask {
  RunId run = 0;  // The run to tell when it is done.
  std::string file;
  absl::Cord bytes;
  bool last = true;
};

// Reads a range of a file. Without a size it *surveys* the file instead: it
// reads all of it, and keeps only the header and the checksum.
struct ReadTask {
  RunId run = 0;
  std::string file;
  int64_t offset = 0;
  int64_t size = 0;
};

struct FileData {
  // The range or else the header, which is empty if the file has none.
  std::string bytes;
  // Only from a survey.
  int64_t file_size = 0;
  std::string checksum;
};

struct Effects {
  struct Envelope {
    WorkerId to;
    // Shared, because every worker of a run gets the same sum.
    std::shared_ptr<const v1::CoordinatorMessage> message;
  };

  std::vector<v1::JournalRecord> records;
  std::vector<Envelope> messages;
  std::vector<WorkerId> hang_ups;
  std::vector<WriteTask> writes;
  std::vector<ReadTask> reads;
  std::vector<std::string> removals;

  bool empty() const {
    return records.empty() && messages.empty() && hang_ups.empty() &&
           writes.empty() && reads.empty() && removals.empty();
  }

  void Send(absl::Span<const WorkerId> workers, uint64_t generation,
            v1::CoordinatorMessage message) {
    message.set_generation(generation);
    const auto shared =
        std::make_shared<const v1::CoordinatorMessage>(std::move(message));
    for (const WorkerId worker : workers) messages.push_back({worker, shared});
  }

  // Tells the sender of a file how much of that is on disk.
  void SendTaken(WorkerId sender, uint64_t generation, int64_t offset) {
    v1::CoordinatorMessage message;
    message.mutable_taken()->set_offset(offset);
    Send({sender}, generation, std::move(message));
  }

  // Adds a record for the caller to fill in.
  v1::JournalRecord& Record(RunId run) {
    records.emplace_back().set_run(run);
    return records.back();
  }

  v1::Stopped& Stop(RunId run, v1::RunState state,
                    const std::string& reason = "") {
    v1::Stopped& stopped = *Record(run).mutable_stopped();
    stopped.set_state(state);
    stopped.set_reason(reason);
    return stopped;
  }

  // Strikes a checkpoint off the run's list, and then removes its file.
  void Drop(RunId run, const std::string& file) {
    Record(run).set_dropped(file);
    removals.push_back(file);
  }
};

}  // namespace lockstep::coordinator
