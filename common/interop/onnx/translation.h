// Translates a graph of ops into ONNX operators, node by node. It knows no
// layer, so it serves both a model and its text encoder.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/graph/ops.h"
#include "common/interop/onnx/value_table.h"

namespace lockstep::client {

// Adds what the `outputs` depend on, whose tensors `values` then has. It must
// have the inputs with rows. It is InvalidArgument if an op has no translation.
absl::Status Translate(absl::Span<const graph::Value> outputs,
                       const HostWeights& weights, ValueTable& values,
                       OnnxGraph& onnx);

struct Operands;

// How to write the result of a node that has rows.
struct Translation {
  OnnxValue (*write)(const Operands& at) = nullptr;
  const graph::Node* node = nullptr;  // The one that has the attributes.
  std::vector<graph::Value> inputs;   // All that `write` may read.
};

// What a translation has to work with.
struct Operands {
  OnnxGraph& onnx;
  ValueTable& values;
  const graph::Node& node;
  const std::vector<graph::Value>& inputs;

  graph::Value result() const { return node.outputs[0]; }
  int64_t integer(int i) const { return node.attributes.integers[i]; }
  OnnxValue Input(int i) const { return values.Get(inputs[i]); }
  // An input that is to be broadcast to the result.
  OnnxValue Aligned(int i) const {
    return values.Aligned(inputs[i], result().rank());
  }
};

// The translation of this node alone. ops.cc has the table.
absl::StatusOr<Translation> TranslationOfOp(const graph::Node& node);

// One translation for this node and some before it, if runtimes have one kernel
// for them all. See patterns.cc.
std::optional<Translation> TranslationOfPattern(const graph::Node& last);

// In windows.cc. A convolution may have a bias as its third input.
OnnxValue WriteConvolution(const Operands& at);
OnnxValue WriteTransposedConvolution(const Operands& at);
OnnxValue WritePool(const Operands& at);
// In recurrent.cc. Each serves its masked op too.
OnnxValue WriteLstm(const Operands& at);
OnnxValue WriteGru(const Operands& at);
// In tokens.cc. They also read the value with the tokens' lengths.
OnnxValue WritePackTokens(const Operands& at);
OnnxValue WriteUnpackTokens(const Operands& at);
OnnxValue WriteSelfAttention(const Operands& at);
// In ops.cc. It may have a scale and a bias as further inputs.
OnnxValue WriteNormalize(const Operands& at);

}  // namespace lockstep::client
