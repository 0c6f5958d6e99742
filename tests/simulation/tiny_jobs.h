// Jobs that train in microseconds on rows made in memory, and the Machine that
// simulated workers run them on.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/formats/id_tensors.h"
#include "worker/driver/machine.h"

namespace lockstep::simulation {

// A job, and what an unbroken run of it goes through.
struct TinyJob {
  v1::JobSpec spec;
  std::map<int64_t, std::string> state_digests;  // By Position().
  std::vector<v1::EpochReport> history;
  v1::Outcome outcome;
};

const std::vector<TinyJob>& TinyJobs();
// The one among them that has batch normalization, in two layers. It has 8
// lanes and 3 steps in each epoch, the last of which leaves some lanes empty.
const TinyJob& NormalizedJob();
// Trains a job with these keys on one worker.
TinyJob TrainUnbroken(std::vector<std::string> keys);
v1::Plan TinyPlan(const v1::JobSpec& job);

// Has no files: the rows come from a fixed seed, and a first pass is eight
// empty tasks.
class MemoryMachine final : public worker::Machine {
 public:
  absl::Time Now() override { return clock(); }
  std::unique_ptr<worker::Scanner> NewScanner(
      const v1::PlanOrder& order) override;
  absl::Status FetchVocabularies(const v1::StoredFile& file,
                                 v1::Encoding& encoding) override {
    return ReadVocabularies(FileInMemory(read_file(file.name())), encoding);
  }
  absl::StatusOr<std::unique_ptr<LaneRows>> OpenRows(
      const v1::TrainOrder& order,
      const std::function<void(double)>& progress) override;
  void DropCaches() override {}
  absl::StatusOr<Device*> NewDevice() override;
  void Examine(worker::MachinePart part) override { examined.push_back(part); }

  std::function<absl::Time()> clock = [] { return absl::UnixEpoch(); };

  std::unique_ptr<Device> device;  // If null, it computes on the CPU.

  // What a test may break.
  bool device_is_lost = false;
  // Gives the bytes of one of the coordinator's files.
  std::function<std::string(const std::string&)> read_file;
  absl::Status rows_error;
  absl::Status merge_error;

  // What the worker has done.
  int rows_opened = 0;
  int tasks_scanned = 0;
  std::vector<worker::MachinePart> examined;
};

}  // namespace lockstep::simulation
