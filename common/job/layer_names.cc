#include "common/job/layer_names.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"

namespace lockstep {

const google::protobuf::RepeatedPtrField<v1::Layer>& InnerLayers(
    const v1::Layer& layer) {
  return layer.has_repeat() ? layer.repeat().layers()
                            : layer.residual().layers();
}

std::string InnerKey(const v1::Layer& layer, const std::string& key,
                     int index) {
  return absl::StrCat(key, layer.has_repeat() ? ".repeat" : ".residual",
                      ".layers[", index, "]");
}

absl::Status LayerNames::Collect(const v1::JobSpec& job) {
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::string key = InputKey(job.data(), i);
    ABSL_RETURN_IF_ERROR(Add(inputs[i].name(), key, {.key = key}));
  }
  std::vector<std::string> needs;
  for (int i = 0; i < job.model_size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        CollectLayer(job.model(i), absl::StrCat("model[", i, "]"), 0, needs));
  }
  // A model file keeps a pretrained encoder's tensors under this name.
  const Given* const clash = Find("encoder");
  if (clash == nullptr || clash->spec == nullptr ||
      std::ranges::none_of(inputs, [](const v1::InputSpec& input) {
        return input.text().has_encoder();
      }))
    return absl::OkStatus();
  return BadInput(
      "%s.name: \"encoder\" stands for the text's pretrained encoder; choose "
      "another name",
      clash->key);
}

absl::Status LayerNames::CollectLayer(const v1::Layer& layer,
                                      const std::string& key, int depth,
                                      std::vector<std::string>& needs) {
  if (depth > kMaxLayerDepth)
    return BadInput("%s: lies inside more than %d blocks", key, kMaxLayerDepth);
  if (!layer.input().empty() || layer.has_constant())
    needs.assign(layer.input().begin(), layer.input().end());
  for (int i = 0; i < InnerLayers(layer).size(); ++i) {
    ABSL_RETURN_IF_ERROR(CollectLayer(
        InnerLayers(layer)[i], InnerKey(layer, key, i), depth + 1, needs));
  }
  if (!layer.has_name()) return absl::OkStatus();
  return Add(layer.name(), key + ".name",
             {&layer, key, std::exchange(needs, {layer.name()})});
}

absl::Status LayerNames::Add(const std::string& name,
                             const std::string& name_key, Given given) {
  constexpr size_t kLongest = 128;
  if (name.empty() || name.size() > kLongest || absl::StrContains(name, '/') ||
      Printable(name) != name) {
    return BadInput(
        "%s: a name must be 1 to %d bytes without slashes or control "
        "characters, but is %s",
        Printable(name_key), kLongest, Quoted(name));
  }
  // A checkpoint keeps the optimizer's state under this one.
  if (name == "training" && given.spec != nullptr)
    return BadInput("%s: \"training\" is reserved; choose another", name_key);
  const auto [place, added] = given_.emplace(name, std::move(given));
  if (added) return absl::OkStatus();
  return BadInput("%s: %s is also the name of %s; rename one", name_key,
                  Quoted(name),
                  place->second.spec ? place->second.key : "an input");
}

const LayerNames::Given* LayerNames::Find(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? nullptr : &found->second;
}

std::vector<std::string> LayerNames::AllGiven() const {
  std::vector<std::string> names;
  names.reserve(given_.size());
  for (const auto& [name, given] : given_) names.push_back(name);
  return names;
}

std::vector<std::string> LayerNames::Path(const std::string& from,
                                          const std::string& to) const {
  std::map<std::string, std::string> reached_from = {{from, ""}};
  for (std::deque<std::string> open = {from};
       !open.empty() && !reached_from.contains(to); open.pop_front()) {
    const Given* const given = Find(open.front());
    if (given == nullptr) continue;
    for (const std::string& next : given->needs) {
      if (reached_from.emplace(next, open.front()).second) open.push_back(next);
    }
  }
  if (!reached_from.contains(to)) return {};
  std::vector<std::string> path = {to};
  while (path.back() != from) path.push_back(reached_from[path.back()]);
  std::ranges::reverse(path);
  return path;
}

std::string LayerNames::Next(const std::string& stem) {
  for (int& uses = uses_[stem];;) {
    std::string name = uses == 0 ? stem : absl::StrCat(stem, "_", uses);
    ++uses;
    if (!given_.contains(name) && made_.insert(name).second) return name;
  }
}

}  // namespace lockstep
