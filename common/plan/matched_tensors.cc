#include "common/plan/matched_tensors.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/wiring.h"

namespace lockstep {
namespace {

// What tells a layer from others if it has no name.
struct LayerRole {
  v1::Layer::KindCase kind = v1::Layer::KIND_NOT_SET;
  std::set<int> inputs;   // The job's that it depends on.
  std::set<int> outputs;  // Those that depend on it.

  auto operator<=>(const LayerRole&) const = default;
};

std::map<std::string, LayerRole> RolesByName(const Wiring& wiring) {
  const std::vector<WiredLayer>& layers = wiring.layers;
  std::vector<LayerRole> roles(layers.size());
  for (int i = 0; i < std::ssize(layers); ++i) {
    if (i < wiring.input_count) roles[i].inputs = {i};
    for (const int from : layers[i].inputs)
      roles[i].inputs.insert(roles[from].inputs.begin(),
                             roles[from].inputs.end());
  }
  for (int i = 0; i < std::ssize(wiring.outputs); ++i)
    roles[wiring.outputs[i]].outputs.insert(i);
  std::map<std::string, LayerRole> by_name;
  for (int i = std::ssize(layers) - 1; i >= wiring.input_count; --i) {
    for (const int from : layers[i].inputs)
      roles[from].outputs.insert(roles[i].outputs.begin(),
                                 roles[i].outputs.end());
    roles[i].kind = layers[i].spec->kind_case();
    by_name[layers[i].name] = std::move(roles[i]);
  }
  return by_name;
}

// A tensor that no name matches, and its place among its model's.
using Unnamed = std::pair<LayerRole, size_t>;

std::vector<Unnamed> UnnamedTensors(const Wiring& wiring,
                                    const ModelGraph& model,
                                    const std::set<std::string>& named) {
  std::map<std::string, LayerRole> roles = RolesByName(wiring);
  std::vector<Unnamed> tensors;
  for (size_t i = 0; i < model.parameters().size(); ++i) {
    const Parameter& parameter = model.parameters()[i];
    if (!named.contains(parameter.name))
      tensors.emplace_back(roles[parameter.LayerName()], i);
  }
  return tensors;
}

// Those of the layers that the job names, if the saved model has them too.
std::set<std::string> NamedTensors(const Wiring& wiring,
                                   const ModelGraph& wanted,
                                   const ModelGraph& saved) {
  std::set<std::string> layers;
  for (const WiredLayer& layer : wiring.layers) {
    if (layer.spec != nullptr && layer.spec->has_name())
      layers.insert(layer.name);
  }
  std::set<std::string> named;
  for (const Parameter& parameter : wanted.parameters()) {
    if (layers.contains(parameter.LayerName()) &&
        saved.FindWeight(parameter.name))
      named.insert(parameter.name);
  }
  return named;
}

}  // namespace

absl::StatusOr<std::vector<Parameter>> MatchedTensors(
    const Model& saved, const v1::JobSpec& job, const ModelGraph& wanted) {
  const std::vector<Parameter>& ours = wanted.parameters();
  const std::vector<Parameter>& theirs = saved.graph.parameters();
  if (ours.size() != theirs.size()) {
    return BadInput(
        "model: has %s of weights, but the init_from model has %d; use the "
        "same layers, which `lockstep inspect` shows",
        Counted(ours.size(), "tensor"), theirs.size());
  }
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  ABSL_ASSIGN_OR_RETURN(const Wiring earlier, Wiring::Of(saved.info.job()));
  const std::set<std::string> named = NamedTensors(wiring, wanted, saved.graph);
  std::vector<Unnamed> to = UnnamedTensors(wiring, wanted, named);
  std::vector<Unnamed> from = UnnamedTensors(earlier, saved.graph, named);
  std::ranges::sort(to);
  std::ranges::sort(from);
  if (!std::ranges::equal(to, from, {}, &Unnamed::first, &Unnamed::first)) {
    // The layers are joined in another way, so only their order is left.
    std::ranges::sort(to, {}, &Unnamed::second);
    std::ranges::sort(from, {}, &Unnamed::second);
  }

  std::vector<Parameter> matched(ours.size());
  for (size_t i = 0; i < to.size(); ++i)
    matched[to[i].second] = theirs[from[i].second];
  for (size_t i = 0; i < ours.size(); ++i) {
    if (named.contains(ours[i].name))
      matched[i] =
          saved.graph.ParameterOf(saved.graph.FindWeight(ours[i].name));
    if (matched[i].shape == ours[i].shape) continue;
    return BadInput(
        "model: its tensor %s is %s, but %s of the init_from model is %s; use "
        "the same layers",
        ours[i].name, ShapeText(ours[i].shape), matched[i].name,
        ShapeText(matched[i].shape));
  }
  return matched;
}

}  // namespace lockstep
