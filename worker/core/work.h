// The slow things that the worker's Core needs done: whatever reads a file or
// keeps the device busy. Each kind of Work stands beside the result that goes
// back to the Core. worker/driver/driver.h does the work.
//
// References in a Work are valid until its result is handed back.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/plan/planner.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// List the files of the first pass, and make a Planner for them.
struct StartPlanner {};
struct PlannerStarted {
  // The Core gets only the const methods, which open no files. The planner must
  // last until Effects::close_first_pass.
  absl::StatusOr<const Planner*> planner;
};

// Do these tasks of the first pass.
struct ScanFiles {
  std::vector<v1::ScanTask> tasks;
};
struct FilesScanned {
  // One for each task. A task's own error is inside its result.
  absl::StatusOr<std::vector<v1::ScanResult>> results;
};

// Give these results to the planner in order. That may open a file.
struct MergeResults {
  std::vector<v1::ScanResult> results;
};
struct ResultsMerged {
  absl::Status status;
};

// Have the rows of the order's lanes ready, and keep those that are loaded
// already. They must last until Effects::drop_rows or the next LoadRows.
struct LoadRows {
  const v1::TrainOrder& order;
  // The order's own. First attach any vocabularies that it lacks.
  v1::Encoding& encoding;
  // Whether the Core wants TextEncoded events meanwhile.
  bool report_progress = false;
};
struct RowsLoaded {
  absl::Status status;
};

// Open the device, and make a trainer on it for the loaded rows.
struct CreateTrainer {
  const v1::TrainOrder& order;
  TrainingState& state;
  int64_t memory_bytes;
};
struct TrainerCreated {
  absl::StatusOr<std::unique_ptr<Trainer>> trainer;
};

// Call Trainer::Compute, and send GradientsReady events meanwhile. A step takes
// one of these, and one more for each exchange of statistics.
struct ComputeBatch {
  Trainer& trainer;
};
struct BatchComputed {
  absl::StatusOr<bool> ends_round;
  // How much of the time went into getting the rows.
  absl::Duration reading;
  // And into messages, which cost the same however many lanes the worker has.
  absl::Duration messaging;
};

// Call Trainer::ApplyGradients. This is Work, and not done as the last total
// arrives, because other workers may be waiting for that event's effects.
struct ApplyGradients {
  Trainer& trainer;
  absl::Duration round_time;
};
struct GradientsApplied {
  absl::Status status;
};

// The result of any work that was broken off with nothing changed, because a
// Halt is waiting or the coordinator is gone.
struct WorkCancelled {};

using Work = std::variant<StartPlanner, ScanFiles, MergeResults, LoadRows,
                          CreateTrainer, ComputeBatch, ApplyGradients>;
using WorkResult = std::variant<PlannerStarted, FilesScanned, ResultsMerged,
                                RowsLoaded, TrainerCreated, BatchComputed,
                                GradientsApplied, WorkCancelled>;

// An event during LoadRows: this share of the rows is through the text encoder.
struct TextEncoded {
  double share = 0;
};

// An event during ComputeBatch: the gradient is final from this weight on. The
// backward pass goes from the last layer to the first, so the last layers'
// gradients can travel while the others are still being computed.
struct GradientsReady {
  int64_t first_weight = 0;
};

}  // namespace lockstep::worker
