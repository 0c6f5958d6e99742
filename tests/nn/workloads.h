// The benchmarks' four networks, for the tests that pin their bits.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/nn/replica.h"

namespace lockstep {

// One of the four models that lockstep's speed is compared on.
struct Workload {
  std::string name;
  int64_t batch_size;
  Loss loss;
  Optimizer optimizer;
  ModelGraph (*build)();

  // Starts from seeded weights.
  absl::StatusOr<std::unique_ptr<Replica>> NewReplica(Device& device,
                                                      int64_t max_rows,
                                                      LaneRange held) const;
};

// mlp, cnn, wide and lstm.
std::vector<Workload> Workloads();

// The lanes that a job with this batch size gets unless it names a number.
int LanesForBatch(int64_t batch_size);

// Fills the first `rows` rows with seeded features in [0, 1) and labels.
void FillWithNoise(const Workload& workload, uint64_t seed, int64_t rows,
                   Replica& replica);

}  // namespace lockstep
