// Exports a model to ONNX, with its preprocessing, so that it takes raw
// columns. Each function adds one part to a Graph, in the order in which a row
// meets them. docs/onnx.md describes the inputs and outputs.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"
#include "common/interop/onnx/graph.h"

namespace lockstep::client {

// From token ids to [rows, width].
absl::StatusOr<Value> AddEncoder(const Model& model, Graph& graph);

// Adds an input for each column. Returns the rows as the network gets them.
absl::StatusOr<Value> AddInputs(const Model& model, Graph& graph);

// Returns the network's outputs, which for classes are logits.
Value AddLayers(const Model& model, Value x, Graph& graph);
Value AddGelu(const Value& x, Graph& graph);

void AddOutputs(const Model& model, const Value& outputs,
                const std::string& name, Graph& graph);

}  // namespace lockstep::client
