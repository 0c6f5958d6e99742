// Jobs that train in microseconds on rows made in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "worker/core/core.h"

namespace lockstep::simulation {

// A job, and what an unbroken run of it goes through.
struct TinyJob {
  v1::JobSpec spec;
  std::map<int64_t, std::string> state_digests;  // By position.
  std::vector<v1::EpochReport> history;
  v1::Outcome outcome;
};

const std::vector<TinyJob>& TinyJobs();
// Trains a job with these keys on one worker.
TinyJob TrainUnbroken(std::vector<std::string> keys);
v1::Plan TinyPlan(const v1::JobSpec& job);

class MemoryHost final : public worker::Host {
 public:
  std::unique_ptr<worker::Scanner> NewScanner(
      const v1::PlanOrder& order) override;
  absl::StatusOr<std::unique_ptr<worker::LaneRows>> Load(
      const v1::TrainOrder& order) override;
  absl::StatusOr<Device*> NewDevice() override;
  absl::Time Now() override { return clock(); }

  std::function<absl::Time()> clock;
  bool device_is_lost = false;
};

}  // namespace lockstep::simulation
