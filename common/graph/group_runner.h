// Runs a Program's groups (program.h) on the cores of a CPU.
#pragma once

#include <cstdint>

#include "common/base/pages.h"
#include "common/graph/step_launcher.h"

namespace lockstep::graph {

// Each core takes whole lanes if the group has lane sums, and else any rows.
// The device and the program must outlive it.
class GroupRunner {
 public:
  // `capacity` is the launcher's.
  GroupRunner(Device& device, const Program& program, int64_t capacity)
      : device_(device), program_(program), capacity_(capacity) {}

  // Returns false, having done nothing, if all rows had better go through each
  // step at once: on a GPU, or if they are too few to share out evenly.
  bool Run(const Group& group, const Memory& memory, const Chunk& chunk,
           StepLauncher& launcher);

 private:
  // Runs a chunk of at most `rows` rows on that core.
  using Steps = absl::FunctionRef<void(const Chunk&, int index, Device& core)>;

  bool ShareRows(const Chunk& chunk, int64_t rows, Steps steps);
  bool ShareLanes(const Group& group, const Chunk& chunk, int64_t rows,
                  Steps steps);
  // Whether the cores would finish at about the same time.
  bool IsEven(int64_t tasks) const;

  Device& device_;
  const Program& program_;
  const int64_t capacity_;
  // The tasks' sums, and then the cores' spare ones. It grows during the first
  // step only.
  FloatPages sums_;
};

}  // namespace lockstep::graph
