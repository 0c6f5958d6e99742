// What a layer is: a short function that adds nodes to a model's graph. Its
// backward pass, its ONNX export and its GPU code all follow from the ops, so
// nothing else knows it. CONTRIBUTING.md shows how to add one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "common/base/messages.h"
#include "common/nn/model_graph.h"
#include "proto/job.pb.h"

namespace lockstep {

// The other ops are found through their arguments, which a list hides.
using graph::Concat;

// The token ids in a row, which an embedding takes.
struct Tokens {
  int64_t count = 0;  // At the start of a row. Zero if the row has no text.
  int64_t vocabulary = 0;
};

// What a layer may know about its place in the model, and do to it.
class LayerContext {
 public:
  struct Place {
    std::string name;  // As Keras would name it: dense, dense_1, ...
    int index = 0;     // Among the job's layers.
    Tokens tokens;
    // Whether the loss applies the layer's last activation in its stead.
    bool leaves_activation = false;
  };

  LayerContext(const v1::Layer& spec, Place place, ModelGraph& model)
      : spec_(spec), place_(std::move(place)), model_(model) {}

  const Place& place() const { return place_; }

  // Adds the tensor "<layer>/<name>". The layer's keys <name>_initializer and
  // <name>_regularizer apply to it, if its options have them. Tensors are
  // stored in the order of these calls, so make only one in each statement.
  Value Weight(std::string_view name, const Shape& shape,
               const Initializer& initializer = {});
  // Makes a weight a state that is not trained, such as a moving average: after
  // each step it takes the value `next`.
  void SetUpdate(Value weight, Value next) { model_.SetUpdate(weight, next); }

  // The loss and the labels' scaling depend on what a model's last activation
  // is. A layer tells that through one of these three. If it calls none, its
  // output counts as linear if it has weights, and else as anything at all.
  //
  // Applies the activation, which must be the last thing that the layer does.
  Value Activate(const v1::Activation& activation, Value x);
  // Says that the output has the range of this activation.
  void EndsIn(const v1::Activation& activation) { activation_ = activation; }
  // Says that the layer only moves, pools or drops values.
  void KeepsActivation() { keeps_activation_ = true; }

  const std::optional<v1::Activation>& activation() const {
    return activation_;
  }
  bool keeps_activation() const { return keeps_activation_; }

 private:
  const v1::Layer& spec_;
  const Place place_;
  ModelGraph& model_;
  std::optional<v1::Activation> activation_;
  bool keeps_activation_ = false;
};

// Ties a case of v1::Layer to its function. A layer's file ends with one, as a
// constant. The function returns the layer's output, or InvalidArgument with
// the fix if it does not fit its input `x`.
class LayerKind {
 public:
  template <typename Options>
  LayerKind(v1::Layer::KindCase kind,
            absl::StatusOr<Value> (*add)(const Options& options, Value x,
                                         LayerContext& layer)) {
    Register(kind, [add](const google::protobuf::Message& options, Value x,
                         LayerContext& layer) {
      return add(google::protobuf::DynamicCastMessage<Options>(options), x,
                 layer);
    });
  }

  // Calls the function of the layer's kind. Returns Unimplemented if there is
  // none.
  static absl::StatusOr<Value> Add(const v1::Layer& spec, Value x,
                                   LayerContext& layer);

  using Function = std::function<absl::StatusOr<Value>(
      const google::protobuf::Message&, Value, LayerContext&)>;

 private:
  static void Register(v1::Layer::KindCase kind, Function add);
};

// The nodes of an activation.
Value ApplyActivation(const v1::Activation& activation, Value x);

// Returns InvalidArgument unless x is [steps, values].
absl::Status CheckSequence(Value x);

}  // namespace lockstep
