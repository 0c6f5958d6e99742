// Writes a run's epochs as TensorBoard event files, for --tensorboard.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "proto/client.pb.h"

namespace lockstep::client {

// The files of one run go to FOLDER/RUN/train and FOLDER/RUN/validation, as
// Keras lays them out. Their names depend only on the run, so watching it again
// rewrites them and adds no second curve. Not thread-safe.
class EventFiles {
 public:
  // With an empty `folder` it does nothing.
  explicit EventFiles(std::string folder) : folder_(std::move(folder)) {}

  // Writes the epochs that are new. It reports an error once, and from then on
  // does nothing.
  absl::Status Add(const v1::Run& run);

 private:
  absl::Status Append(const v1::Run& run);
  absl::Status Open(const v1::Run& run, const std::string& part,
                    std::ofstream& file) const;

  std::string folder_;
  std::ofstream train_;
  std::ofstream validation_;
  int64_t epoch_ = 0;   // The last one written.
  double seconds_ = 0;  // The training time of the epochs written.
};

}  // namespace lockstep::client
