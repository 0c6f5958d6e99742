#include "tests/bench/step_rates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/nn/workloads.h"

namespace lockstep {
namespace {

constexpr int kWarmUpSteps = 10;

absl::StatusOr<double> RowsPerSecond(Device& device, const Workload& workload,
                                     const LaneLayout& layout,
                                     absl::Duration duration) {
  const int64_t rows = layout.rows();
  ABSL_ASSIGN_OR_RETURN(const auto replica,
                        workload.NewReplica(device, rows, layout.held));
  int64_t steps = 0;
  const auto step = [&]() -> absl::Status {
    replica->ForwardBackward(layout);
    replica->Update(++steps);
    // The two batches are filled once, and copied to the device for every step.
    if (steps == 1) FillWithNoise(workload, 1, rows, *replica);
    replica->Stage(rows);
    ABSL_ASSIGN_OR_RETURN(const Scores scores, replica->Finish());
    if (std::isfinite(std::reduce(scores.losses.begin(), scores.losses.end())))
      return absl::OkStatus();
    return absl::InternalError(absl::StrFormat("%s diverged", workload.name));
  };

  FillWithNoise(workload, 0, rows, *replica);
  replica->Stage(rows);
  while (steps < kWarmUpSteps) ABSL_RETURN_IF_ERROR(step());
  std::array<double, 5> rates = {};
  for (double& rate : rates) {
    const int64_t steps_before = steps;
    const absl::Time start = absl::Now();
    do {
      ABSL_RETURN_IF_ERROR(step());
    } while (absl::Now() - start < duration / rates.size());
    rate = (steps - steps_before) * rows /
           absl::ToDoubleSeconds(absl::Now() - start);
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace

absl::Status PrintStepRates(Device& device, absl::Duration duration) {
  for (const int factor : {1, 16}) {
    for (const Workload& workload : Workloads()) {
      const int64_t rows = factor * workload.batch_size;
      const int lanes = LanesForBatch(rows);
      ABSL_ASSIGN_OR_RETURN(
          const double rate,
          RowsPerSecond(device, workload, {lanes, {0, lanes}, 0, rows},
                        duration));
      absl::PrintF(
          R"({"workload": "%s", "batch_size": %d, "lanes": %d, "rows_per_second": %.0f})"
          "\n",
          workload.name, rows, lanes, rate);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
