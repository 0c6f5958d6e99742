// What `lockstep export` is asked for, and the function for each format. Each
// writes the model, and describes what it wrote.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/display/output.h"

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
absl::Status ExportTransformers(const ExportOptions& options);

// Prints a table with the first entries of the report's list for each of the
// `kinds`, such as "inputs" for "input". `cells` gives an entry's columns.
void PrintPorts(const Json& report, const std::vector<std::string>& kinds,
                absl::FunctionRef<std::vector<std::string>(const Json&)> cells);

}  // namespace lockstep::client
