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

// Carry these out in order: write `models` durably, sync `records` to the
// journal as one batch, Apply each, then send `messages`. Sending last means no
// worker acts on a decision that a crash could erase.
struct Effects {
  struct ModelFile {
    RunId run;
    std::string bytes;
  };
  struct Envelope {
    WorkerId to;
    // Shared, because every worker of a run gets the same sum.
    std::shared_ptr<const v1::CoordinatorMessage> message;
  };

  std::vector<ModelFile> models;
  std::vector<v1::JournalRecord> records;
  std::vector<Envelope> messages;

  bool empty() const {
    return models.empty() && records.empty() && messages.empty();
  }

  v1::JournalRecord& Record(RunId run) {
    records.emplace_back().set_run(run);
    return records.back();
  }
};

}  // namespace lockstep::coordinator
