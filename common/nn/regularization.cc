#include "common/nn/regularization.h"

namespace lockstep {
namespace {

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

Value NormOf(Value gradient) {
  return Reshape(ReduceNorm(gradient, 0, gradient.rank()), {});
}

std::vector<Value> ClippingFactors(const DecayAndClipping& options,
                                   const std::vector<Value>& norms) {
  std::vector<Value> results;
  results.reserve(norms.size());
  for (const Value norm : norms) {
    results.push_back(options.clipnorm > 0
                          ? ClippingFactor(norm, options.clipnorm)
                          : Reshape(norm, {1}));
  }
  if (options.clipnorm == 0 && !norms.empty()) {
    Value norm = NormOf(Concat(results, 0));
    if (options.norm_epsilon > 0) norm = norm + options.norm_epsilon;
    results.assign(norms.size(), ClippingFactor(norm, options.global_clipnorm));
  }
  return results;
}

Value Clipped(const DecayAndClipping& options, Value gradient, Value factor) {
  if (factor) return gradient * factor;
  if (options.clipvalue == 0) return gradient;
  return Min(Max(gradient, -options.clipvalue), options.clipvalue);
}

}  // namespace lockstep
