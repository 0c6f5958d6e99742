// What a layer is: a short function that adds nodes to a model's graph. Its
// backward pass, its ONNX export and its GPU code all follow from the ops, so
// nothing else knows it. CONTRIBUTING.md shows how to add one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "common/base/id_layout.h"
#include "common/base/messages.h"
#include "common/nn/model_graph.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The other ops are found through their arguments, which a list hides.
using graph::Concat;

using Values = absl::Span<const Value>;

// What a layer may know about its place in the model, and do to it.
class LayerContext {
 public:
  struct Place {
    std::string name;
    // For each input, its mask or no value.
    std::vector<Value> masks;
    // Those among its first input, if that comes straight from the data.
    IdLayout ids;
    // Likewise, the pretrained model that it is encoded for, or null.
    const v1::Encoder* text_model = nullptr;
    const v1::ResNet* image_model = nullptr;
    // The layer whose weights it shares, or empty.
    std::string same_weights_as;
    bool trainable = true;
    double learning_rate_factor = 1;
  };

  // How a layer's output follows from the activations of its inputs.
  enum class Passing { kNothing, kLinear, kRange, kActivation };

  LayerContext(const v1::Layer& spec, Place place, ModelGraph& model)
      : spec_(spec), place_(std::move(place)), model_(model) {}

  const Place& place() const { return place_; }
  // The model's row, for a layer without inputs to get its scope from.
  Value row() const { return model_.input(); }

  // Adds the tensor "<layer>/<name>", or finds the one that the layer shares.
  // The layer's keys <name>_initializer and <name>_regularizer apply to it, if
  // its options have them. Tensors are stored in the order of these calls, so
  // make only one in each statement. `fan_in_axes` is as in Parameter.
  Value Weight(std::string_view name, const Shape& shape,
               const Initializer& initializer = {}, int fan_in_axes = 0);
  // The same for a tensor that keeps the values which the job gives it.
  Value FixedWeight(std::string_view name, const Shape& shape,
                    absl::Span<const double> values);
  // The same for a tensor that `parameter` describes, under the layer's name.
  Value DescribedWeight(Parameter parameter);
  void SetOwnLoss(OwnLoss loss) { model_.set_own_loss(std::move(loss)); }
  // Makes a weight a state that is not trained, such as a moving average. After
  // each step it takes what `next` makes of it. If layers share it, each one
  // gets the result of the one before.
  void Update(Value weight, const std::function<Value(Value)>& next);

  // A mask has the shape of its value without the last axis. It is 0 at the
  // steps that are only padding, and 1 elsewhere. As in Keras, a layer's output
  // has none unless the layer says so.
  Value mask(size_t input = 0) const {
    return input < place_.masks.size() ? place_.masks[input] : Value();
  }
  void SetMask(Value mask) { output_mask_ = mask; }
  void KeepsMask() { SetMask(mask()); }

  // The loss and the labels' scaling depend on what a model's last activation
  // is. A layer tells that through one of these five. If it calls none, its
  // output counts as linear if it calls Weight(), and else as anything at all.
  //
  // Applies the activation, which must be the last thing that the layer does.
  Value Activate(const v1::Activation& activation, Value x);
  // Says that the output has the range of this activation.
  void EndsIn(const v1::Activation& activation) { activation_ = activation; }
  // Says that the layer has no weights, and only moves, pools or drops values.
  // It may then be called again, on the logits behind its input.
  void KeepsActivation() { passing_ = Passing::kActivation; }
  // Says that the output stays within any range that all its inputs share.
  void KeepsRange() { passing_ = Passing::kRange; }
  // Says that the output is linear if any input is, as a sum is.
  void KeepsLinear() { passing_ = Passing::kLinear; }

  // What the layer has said and done.
  const std::optional<v1::Activation>& activation() const {
    return activation_;
  }
  Value before_activation() const { return before_activation_; }
  Passing passing() const { return passing_; }
  Value output_mask() const { return output_mask_; }
  int weights_used() const { return weights_used_; }

 private:
  Value AddOrShare(std::string_view name, Parameter parameter);

  const v1::Layer& spec_;
  const Place place_;
  ModelGraph& model_;
  std::optional<v1::Activation> activation_;
  Value before_activation_;
  Passing passing_ = Passing::kNothing;
  Value output_mask_;
  int weights_used_ = 0;
};

// Ties a case of v1::Layer to its function. A layer's file ends with one, as a
// constant. The function returns the layer's output, or InvalidArgument with
// the fix if it does not fit its input `x`.
class LayerKind {
 public:
  // How many inputs a layer takes.
  struct Arity {
    int least = 1;
    int most = 1;
  };
  static constexpr Arity kTwoOrMore = {2, 1 << 30};

  template <typename Options>
  LayerKind(v1::Layer::KindCase kind,
            absl::StatusOr<Value> (*add)(const Options& options, Value x,
                                         LayerContext& layer)) {
    Register(
        kind, {}, [add](const Message& options, Values x, LayerContext& layer) {
          return add(google::protobuf::DynamicCastMessage<Options>(options),
                     x[0], layer);
        });
  }

  template <typename Options>
  LayerKind(v1::Layer::KindCase kind, Arity arity,
            absl::StatusOr<Value> (*add)(const Options& options, Values x,
                                         LayerContext& layer)) {
    Register(kind, arity,
             [add](const Message& options, Values x, LayerContext& layer) {
               return add(
                   google::protobuf::DynamicCastMessage<Options>(options), x,
                   layer);
             });
  }

  // Calls the function of the layer's kind. Returns Unimplemented if there is
  // none.
  static absl::StatusOr<Value> Add(const v1::Layer& spec, Values x,
                                   LayerContext& layer);

  using Message = google::protobuf::Message;
  using Function = std::function<absl::StatusOr<Value>(const Message&, Values,
                                                       LayerContext&)>;

 private:
  static void Register(v1::Layer::KindCase kind, Arity arity, Function add);
};

// The nodes of an activation.
Value ApplyActivation(const v1::Activation& activation, Value x);

// Dropout in training, and else x. A layer's uses of it need different names.
Value DropInTraining(Value x, double rate, std::string_view name);

// Returns InvalidArgument unless x is [steps, values].
absl::Status CheckSequence(Value x);

// Returns InvalidArgument unless the layer has that many inputs.
absl::Status CheckArity(Values x, LayerKind::Arity arity);

// Turns an axis as Keras counts it, where 0 is the batch's, into one of x.
absl::StatusOr<int> AxisOf(Value x, int axis);

}  // namespace lockstep
