// What `lockstep export` is asked for, and the function for each format. Each
// writes the model, and lists its inputs and outputs.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace lockstep::client {

struct ExportOptions {
  std::string model;
  std::string output;
  std::string format = "onnx";
  std::string prediction_column = "prediction";
  bool probabilities = false;
  bool json = false;
};

absl::Status ExportOnnx(const ExportOptions& options);
absl::Status ExportMlflow(const ExportOptions& options);

}  // namespace lockstep::client
