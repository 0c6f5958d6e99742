// A model as a graph: what it computes from a row, and with which weights.
// common/layers builds one from a job, and a model file stores one. Training,
// prediction and export read it, and know no layer.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/base/packed_row.h"
#include "common/base/pages.h"
#include "common/graph/graph.h"
#include "common/graph/ops.h"
#include "common/nn/own_loss.h"
#include "common/nn/parameter.h"

namespace lockstep {

using graph::Value;

// An input or a layer of the model, as its user sees it.
struct LayerSummary {
  std::string name;
  Value output;
  int64_t weights = 0;  // Its own, without those that it shares.
  std::string kind;     // As a job spells it, or "input".
  // The names of the inputs and layers that it reads.
  std::vector<std::string> inputs;
  int64_t frozen = 0;  // How many of its weights no optimizer changes.
};

// The weights' values are one flat array, which is not part of it. Mistakes and
// broken limits go to graph().status().
class ModelGraph {
 public:
  enum class Mode { kTraining, kPrediction };

  explicit ModelGraph(const Shape& input);

  graph::Graph& graph() { return *graph_; }
  const graph::Graph& graph() const { return *graph_; }
  // A whole row, in which several named inputs lie side by side.
  Value input() const { return input_; }
  const std::vector<Value>& outputs() const { return outputs_; }
  // It removes their masks.
  void set_outputs(std::vector<Value> outputs) {
    outputs_ = std::move(outputs);
    masks_.assign(outputs_.size(), Value());
  }
  // For each output, no value or the mask of the steps that its loss counts. It
  // has the output's shape with a last axis of 1, and is 0 for padding.
  const std::vector<Value>& masks() const { return masks_; }
  void SetMask(size_t output, Value mask);
  // The values in a row of all outputs together.
  int64_t output_width() const;

  // It has no terms unless a layer gave it some. A model file does not keep it.
  const OwnLoss& own_loss() const { return own_loss_; }
  void set_own_loss(OwnLoss loss) { own_loss_ = std::move(loss); }

  // Puts a tensor after the others, and returns its value.
  Value AddWeight(Parameter parameter);
  // The value of the tensor with that name, or no value.
  Value FindWeight(const std::string& name) const;
  const Parameter& ParameterOf(Value weight) const {
    return parameters_[IndexOf(weight)];
  }
  // After each training step, the weight takes the value `next` in place of an
  // optimizer's step.
  void SetUpdate(Value weight, Value next);
  // That value, or the weight itself if it has none.
  Value Updated(Value weight) const;
  void AddLayer(LayerSummary layer) { layers_.push_back(std::move(layer)); }

  // These three have an element for each tensor. Most have no update.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<Value>& weights() const { return weights_; }
  const std::vector<Value>& updates() const { return updates_; }
  // For each tensor, whether it is a *table*: only gathers read it, and so a
  // row needs just a few of its rows.
  std::vector<bool> Tables() const;
  // The part of input() that has that name, or all of it if no part does.
  Value InputNamed(const std::string& name) const;
  const std::vector<LayerSummary>& layers() const { return layers_; }
  int64_t weight_count() const { return weight_count_; }

  // A tensor's values depend only on the seed, its name and its initializer.
  FloatPages InitialWeights(uint64_t seed) const;

  // Whether only matrix products read the input, and the one-hots among these
  // segments of it are wide enough to gain by staying packed.
  bool GainsFromPacking(absl::Span<const PackedSegment> segments) const;

  // A copy with its IfTraining nodes decided, and without dead code. Its nodes
  // are the input, then the weights, and then the rest. With `packed` segments,
  // which it must gain from, its input is a packed row. No bit changes by that.
  // Only `with_loss` does it keep the own loss, whose labels follow the
  // weights.
  ModelGraph Resolved(Mode mode, absl::Span<const PackedSegment> packed = {},
                      bool with_loss = false) const;

 private:
  size_t IndexOf(Value weight) const;

  // The nodes that are needed, in an order that follows only from what reads
  // what. The order in which they were added will not do: C++ leaves it to the
  // compiler within an expression, and it decides how gradients are added up.
  std::vector<const graph::Node*> NodesInOrder(Mode mode, bool with_loss) const;

  std::unique_ptr<graph::Graph> graph_ = std::make_unique<graph::Graph>();
  Value input_;
  std::vector<Value> outputs_;
  std::vector<Value> masks_;
  OwnLoss own_loss_;
  std::vector<Parameter> parameters_;
  std::vector<Value> weights_;
  std::vector<Value> updates_;
  std::map<std::string, Value> weights_by_name_;
  std::vector<LayerSummary> layers_;
  int64_t weight_count_ = 0;
};

}  // namespace lockstep
