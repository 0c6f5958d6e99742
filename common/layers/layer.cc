#include "common/layers/layer.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "common/layers/weight_options.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

struct RegisteredLayer {
  LayerKind::Arity arity;
  LayerKind::Function add;
};

// It is filled before main() starts, and only read after that.
std::map<int, RegisteredLayer>& RegisteredLayers() {
  static absl::NoDestructor<std::map<int, RegisteredLayer>> layers;
  return *layers;
}

}  // namespace

Value LayerContext::Weight(std::string_view name, const Shape& shape,
                           const Initializer& initializer, int fan_in_axes) {
  Parameter parameter = {
      .name = absl::StrCat(place_.name, "/", name),
      .shape = shape,
      .initializer = initializer,
      .fan_in_axes = fan_in_axes,
      .trainable = place_.trainable,
      .learning_rate_factor = static_cast<float>(place_.learning_rate_factor)};
  ApplyWeightOptions(spec_, parameter);
  if (spec_.has_embedding()) parameter.id_rows = place_.ids.rows;
  if (!activation_) activation_.emplace();
  // As in Keras, a frozen weight adds nothing to the loss.
  if (!parameter.trainable) parameter.l1 = parameter.l2 = 0;
  return AddOrShare(name, std::move(parameter));
}

Value LayerContext::FixedWeight(std::string_view name, const Shape& shape,
                                absl::Span<const double> values) {
  CHECK_EQ(ElementCount(shape), std::ssize(values));
  return AddOrShare(name, {.name = absl::StrCat(place_.name, "/", name),
                           .shape = shape,
                           .values = {values.begin(), values.end()},
                           .trainable = false});
}

Value LayerContext::DescribedWeight(Parameter parameter) {
  const std::string name = parameter.name;
  parameter.name = absl::StrCat(place_.name, "/", name);
  parameter.trainable &= place_.trainable;
  parameter.learning_rate_factor =
      static_cast<float>(place_.learning_rate_factor);
  return AddOrShare(name, std::move(parameter));
}

Value LayerContext::AddOrShare(std::string_view name, Parameter parameter) {
  ++weights_used_;
  const std::string& owner = place_.same_weights_as;
  parameter.layer_kind =
      v1::Layer::descriptor()->FindFieldByNumber(spec_.kind_case())->name();
  if (owner.empty()) return model_.AddWeight(std::move(parameter));
  const Value shared = model_.FindWeight(absl::StrCat(owner, "/", name));
  if (shared && shared.shape() == parameter.shape) {
    const Parameter& first = model_.ParameterOf(shared);
    if (parameter.lazy && !first.lazy) {
      model_.graph().Fail(BadInput(
          "is lazy, but %s is not, whose weights it uses; set that there",
          owner));
    }
    if (parameter.values != first.values ||
        (parameter.is_regularized() &&
         (parameter.l1 != first.l1 || parameter.l2 != first.l2))) {
      model_.graph().Fail(BadInput(
          "gives its %s other values or another regularizer than %s does, "
          "whose weights it uses; set those there",
          name, owner));
    }
    return shared;
  }
  model_.graph().Fail(BadInput(
      "needs a %s of %s, but that of %s is %s; give the two the same options, "
      "and inputs of the same width",
      name, ShapeText(parameter.shape), owner,
      shared ? ShapeText(shared.shape()) : "absent"));
  return model_.graph().Input({parameter.shape});
}

void LayerContext::Update(Value weight,
                          const std::function<Value(Value)>& next) {
  if (model_.graph().status().ok())
    model_.SetUpdate(weight, next(model_.Updated(weight)));
}

Value LayerContext::Activate(const v1::Activation& activation, Value x) {
  EndsIn(activation);
  before_activation_ = x;
  return ApplyActivation(activation, x);
}

void LayerKind::Register(v1::Layer::KindCase kind, Arity arity, Function add) {
  CHECK(RegisteredLayers()
            .emplace(kind, RegisteredLayer{arity, std::move(add)})
            .second);
}

absl::StatusOr<Value> LayerKind::Add(const v1::Layer& spec, Values x,
                                     LayerContext& layer) {
  const auto kind = RegisteredLayers().find(spec.kind_case());
  if (kind == RegisteredLayers().end())
    return absl::UnimplementedError("has no LayerKind in common/layers");
  ABSL_RETURN_IF_ERROR(CheckArity(x, kind->second.arity));
  const auto* const options =
      v1::Layer::descriptor()->FindFieldByNumber(spec.kind_case());
  return kind->second.add(v1::Layer::GetReflection()->GetMessage(spec, options),
                          x, layer);
}

absl::Status CheckArity(Values x, LayerKind::Arity arity) {
  const int64_t count = std::ssize(x);
  if (count < arity.least) {
    return BadInput("needs %s%s, but has %d; list them under `input`",
                    arity.most > arity.least ? "at least " : "",
                    Counted(arity.least, "input"), count);
  }
  if (count <= arity.most) return absl::OkStatus();
  return BadInput("takes %s%s, but has %d; %s",
                  arity.most > arity.least ? "at most " : "",
                  Counted(arity.most, "input"), count,
                  arity.most == 1 ? "join them first, with concatenate or add"
                                  : "remove the others from `input`");
}

absl::Status CheckSequence(Value x) {
  if (x.rank() == 2) return absl::OkStatus();
  return BadInput(
      "needs an input of [steps, values], but gets %s; set data.shape, put a "
      "reshape layer before it, or set return_sequences on the recurrent layer "
      "before it",
      ShapeText(x.shape()));
}

absl::StatusOr<int> AxisOf(Value x, int axis) {
  if (axis != 0 && axis >= -x.rank() && axis <= x.rank())
    return axis > 0 ? axis - 1 : axis + x.rank();
  return BadInput(
      "%s has no axis %d; its axes count from 1, since 0 is the batch's, or "
      "back from -1",
      ShapeText(x.shape()), axis);
}

}  // namespace lockstep
