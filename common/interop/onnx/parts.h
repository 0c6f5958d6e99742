// Exports a model to ONNX, with its preprocessing, so that it takes raw
// columns. Each function adds one part to an OnnxGraph, in the order in which a
// row meets them. docs/onnx.md describes the inputs and outputs.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"
#include "common/interop/onnx/onnx_graph.h"

namespace lockstep::client {

// From token ids to [rows, width].
absl::StatusOr<OnnxValue> AddEncoder(const Model& model, OnnxGraph& graph);

// Adds an input for each column. Returns the rows as the network gets them.
absl::StatusOr<OnnxValue> AddInputs(const Model& model, OnnxGraph& graph);

// Returns the network's outputs, which for classes are logits.
absl::StatusOr<OnnxValue> AddNetwork(const Model& model, const OnnxValue& rows,
                                     OnnxGraph& graph);

void AddOutputs(const Model& model, const OnnxValue& outputs,
                const std::string& name, OnnxGraph& graph);

}  // namespace lockstep::client
