#include "common/nn/regularization.h"

namespace lockstep {
namespace {

Value NormOf(Value x) { return Reshape(ReduceNorm(x, 0, x.rank()), {}); }

// The factor that brings a norm down to at most `most`.
Value ClippingFactor(Value norm, double most) {
  const Value shrink = most / norm;
  return Select(Less(most, norm), shrink, 1);
}

}  // namespace

std::vector<graph::Objective> Penalties(ModelGraph& model) {
  std::vector<graph::Objective> terms;
  for (size_t i = 0; i < model.weights().size(); ++i) {
    const Parameter& parameter = model.parameters()[i];
    const Value w = model.weights()[i];
    if (parameter.l1 > 0)
      terms.push_back({Abs(w), Constant(model.graph(), parameter.l1)});
    if (parameter.l2 > 0)
      terms.push_back({w * w, Constant(model.graph(), parameter.l2)});
  }
  return terms;
}

void Clip(const DecayAndClipping& options, std::vector<Value>& gradients) {
  for (Value& gradient : gradients) {
    if (options.clipnorm > 0)
      gradient = gradient * ClippingFactor(NormOf(gradient), options.clipnorm);
    if (options.clipvalue > 0)
      gradient = Min(Max(gradient, -options.clipvalue), options.clipvalue);
  }
  if (options.global_clipnorm == 0 || gradients.empty()) return;
  std::vector<Value> norms;
  norms.reserve(gradients.size());
  for (const Value gradient : gradients)
    norms.push_back(Reshape(NormOf(gradient), {1}));
  const Value factor =
      ClippingFactor(NormOf(Concat(norms, 0)), options.global_clipnorm);
  for (Value& gradient : gradients) gradient = gradient * factor;
}

}  // namespace lockstep
