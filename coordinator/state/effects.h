// The core's only output. The core does no I/O: it describes what should be
// stored, sent, written and read, and core/carry_out.h has that done.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "proto/journal.pb.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

// Runs count from 1. A worker gets a new id each time it attaches.
using RunId = int64_t;
using WorkerId = int64_t;
inline constexpr RunId kNoRun = 0;

// A checkpoint's file, and the run to tell when it has been written or read.
struct FileTask {
  RunId run = 0;
  std::string file;
  std::string bytes;  // Empty for a read.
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
  std::vector<FileTask> writes;
  std::vector<FileTask> reads;
  std::vector<std::string> removals;

  bool empty() const {
    return records.empty() && messages.empty() && hang_ups.empty() &&
           writes.empty() && reads.empty() && removals.empty();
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
