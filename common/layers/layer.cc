#include "common/layers/layer.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "common/layers/weight_options.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// It is filled before main() starts, and only read after that.
std::map<int, LayerKind::Function>& LayerFunctions() {
  static absl::NoDestructor<std::map<int, LayerKind::Function>> functions;
  return *functions;
}

}  // namespace

Value LayerContext::Weight(std::string_view name, const Shape& shape,
                           const Initializer& initializer) {
  Parameter parameter = {absl::StrCat(place_.name, "/", name), shape,
                         initializer};
  ApplyWeightOptions(spec_, parameter);
  return model_.AddWeight(std::move(parameter));
}

Value LayerContext::Activate(const v1::Activation& activation, Value x) {
  EndsIn(activation);
  return place_.leaves_activation ? x : ApplyActivation(activation, x);
}

void LayerKind::Register(v1::Layer::KindCase kind, Function add) {
  CHECK(LayerFunctions().emplace(kind, std::move(add)).second);
}

absl::StatusOr<Value> LayerKind::Add(const v1::Layer& spec, Value x,
                                     LayerContext& layer) {
  const auto add = LayerFunctions().find(spec.kind_case());
  if (add == LayerFunctions().end())
    return absl::UnimplementedError("has no LayerKind in common/layers");
  const auto* const options =
      v1::Layer::descriptor()->FindFieldByNumber(spec.kind_case());
  return add->second(v1::Layer::GetReflection()->GetMessage(spec, options), x,
                     layer);
}

absl::Status CheckSequence(Value x) {
  if (x.rank() == 2) return absl::OkStatus();
  return BadInput(
      "needs an input of [steps, values], but gets %s; set data.shape, put a "
      "reshape layer before it, or set return_sequences on the recurrent layer "
      "before it",
      ShapeText(x.shape()));
}

}  // namespace lockstep
