// Exports a model to ONNX, with its preprocessing, so that it takes raw
// columns. Each function adds one part to an OnnxGraph, in the order in which a
// row meets them. docs/onnx.md describes the inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"
#include "common/interop/onnx/onnx_graph.h"

namespace lockstep::client {

// What the names of a text's ONNX inputs start with. It is empty for a model's
// only text, and otherwise the name of its input and an underscore.
std::string TextPrefix(const v1::Encoding& encoding,
                       const v1::TextEncoding& text);

// Adds the inputs of a text that a pretrained model reads, and returns its
// TokenRows.
OnnxValue AddTokenInputs(const v1::Encoding& encoding,
                         const v1::TextEncoding& text, OnnxGraph& graph);

// From token ids to [rows, width], for each text that has the encoder.
absl::StatusOr<std::vector<OnnxValue>> AddEncoder(const Model& model,
                                                  OnnxGraph& graph);

// Adds an input for each column. Returns the rows as the network gets them.
absl::StatusOr<OnnxValue> AddInputs(const Model& model, OnnxGraph& graph);

// Returns each of the network's outputs, flat. For classes they are logits.
absl::StatusOr<std::vector<OnnxValue>> AddNetwork(const Model& model,
                                                  const OnnxValue& rows,
                                                  OnnxGraph& graph);

// Adds the predictions from those, under `name` and each output's own name.
void AddOutputs(const Model& model, const std::vector<OnnxValue>& values,
                const std::string& name, OnnxGraph& graph);

}  // namespace lockstep::client
