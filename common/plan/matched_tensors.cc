#include "common/plan/matched_tensors.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <functional>
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/wiring.h"

namespace lockstep {
namespace {

// What tells a layer from the others.
struct LayerRole {
  // The innermost of its given names that the other job has too, if any.
  std::string name;
  v1::Layer::KindCase kind = v1::Layer::KIND_NOT_SET;
  std::set<int> inputs;   // The job's that it depends on.
  std::set<int> outputs;  // Those that depend on it.

  auto operator<=>(const LayerRole&) const = default;
};

std::map<std::string, LayerRole> RolesByLayer(const Wiring& wiring,
                                              const Wiring& other) {
  std::set<std::string> known;
  for (const WiredLayer& layer : other.layers)
    known.insert(layer.given_names.begin(), layer.given_names.end());
  const std::vector<WiredLayer>& layers = wiring.layers;
  std::vector<LayerRole> roles(layers.size());
  for (int i = 0; i < std::ssize(layers); ++i) {
    if (i < wiring.input_count) roles[i].inputs = {i};
    for (const int from : layers[i].inputs) {
      roles[i].inputs.insert(roles[from].inputs.begin(),
                             roles[from].inputs.end());
    }
  }
  for (int i = 0; i < std::ssize(wiring.outputs); ++i)
    roles[wiring.outputs[i]].outputs.insert(i);
  std::map<std::string, LayerRole> by_layer;
  for (int i = std::ssize(layers) - 1; i >= wiring.input_count; --i) {
    LayerRole& role = roles[i];
    for (const int from : layers[i].inputs)
      roles[from].outputs.insert(role.outputs.begin(), role.outputs.end());
    role.kind = layers[i].spec->kind_case();
    for (const std::string& name : layers[i].given_names) {
      if (role.name.empty() && known.contains(name)) role.name = name;
    }
    by_layer[layers[i].name] = std::move(role);
  }
  return by_layer;
}

// A tensor's layer's role, and its place among the model's tensors.
using PlacedRole = std::pair<LayerRole, size_t>;

std::vector<Parameter> WithoutCounts(const ModelGraph& model) {
  std::vector<Parameter> tensors = model.parameters();
  std::erase_if(tensors, std::mem_fn(&Parameter::is_counts));
  return tensors;
}

std::vector<PlacedRole> RolesOfTensors(const std::vector<Parameter>& all,
                                       std::map<std::string, LayerRole> roles) {
  std::vector<PlacedRole> tensors;
  tensors.reserve(all.size());
  for (const Parameter& parameter : all)
    tensors.emplace_back(roles[parameter.LayerName()], tensors.size());
  return tensors;
}

// Sorts both by their roles, and says whether those are then the same.
bool LineUp(std::vector<PlacedRole>& to, std::vector<PlacedRole>& from) {
  std::ranges::sort(to);
  std::ranges::sort(from);
  return std::ranges::equal(to, from, {}, &PlacedRole::first,
                            &PlacedRole::first);
}

}  // namespace

absl::StatusOr<std::vector<Parameter>> MatchedTensors(
    const Model& saved, const v1::JobSpec& job, const ModelGraph& wanted) {
  const std::vector<Parameter> ours = WithoutCounts(wanted);
  const std::vector<Parameter> theirs = WithoutCounts(saved.graph);
  if (ours.size() != theirs.size()) {
    return BadInput(
        "model: has %s of weights, but the init_from model has %d; use the "
        "same layers, which `lockstep inspect` shows",
        Counted(ours.size(), "tensor"), theirs.size());
  }
  ABSL_ASSIGN_OR_RETURN(const Wiring now, Wiring::Of(job));
  ABSL_ASSIGN_OR_RETURN(const Wiring earlier, Wiring::Of(saved.info.job()));
  std::vector<PlacedRole> to = RolesOfTensors(ours, RolesByLayer(now, earlier));
  std::vector<PlacedRole> from =
      RolesOfTensors(theirs, RolesByLayer(earlier, now));
  if (!LineUp(to, from)) {
    // The layers are joined in another way, so only names and order are left.
    for (auto* const tensors : {&to, &from}) {
      for (auto& [role, place] : *tensors) role = {.name = role.name};
    }
    if (!LineUp(to, from)) {
      return BadInput(
          "model: one of its names stands for other weights in the init_from "
          "model; use the same layers under each name");
    }
  }

  std::vector<Parameter> matched(ours.size());
  for (size_t i = 0; i < to.size(); ++i)
    matched[to[i].second] = theirs[from[i].second];
  for (size_t i = 0; i < ours.size(); ++i) {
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
