#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "proto/client.pb.h"

namespace lockstep::client {

// Writes one run's epochs for TensorBoard, under FOLDER/RUN/train and
// FOLDER/RUN/validation. Following the run again writes the same files anew.
class EventFiles {
 public:
  // With an empty `folder` it does nothing.
  explicit EventFiles(std::string folder) : folder_(std::move(folder)) {}

  // Adds the epochs that it has not seen. After an error it does nothing.
  absl::Status Add(const v1::Run& run);

 private:
  absl::Status Append(const v1::Run& run);
  absl::Status Open(const v1::Run& run, const std::string& part,
                    std::ofstream& file) const;

  std::string folder_;
  std::ofstream train_;
  std::ofstream validation_;
  int64_t epoch_ = 0;
  double seconds_ = 0;
};

}  // namespace lockstep::client
