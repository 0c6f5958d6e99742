#include "common/job/wiring.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"
#include "common/job/job_rules.h"
#include "common/job/layer_names.h"
#include "common/job/outputs.h"

namespace lockstep {
namespace {

constexpr int kMaxWiredLayers = 5000;

// What a layer takes from the blocks that hold it.
struct Inherited {
  std::optional<bool> trainable;
  std::optional<double> learning_rate_factor;
  // Whether it is written out several times, so that its name needs a number.
  bool copied = false;

  Inherited In(const v1::Layer& layer) const {
    Inherited inner = *this;
    if (layer.has_trainable()) inner.trainable = layer.trainable();
    if (layer.has_learning_rate_factor()) {
      inner.learning_rate_factor =
          learning_rate_factor.value_or(1) * layer.learning_rate_factor();
    }
    return inner;
  }
};

class Wirer {
 public:
  explicit Wirer(const v1::JobSpec& job) : job_(job) {}

  absl::StatusOr<Wiring> Wire() && {
    ABSL_RETURN_IF_ERROR(names_.Collect(job_));
    for (const v1::InputSpec& input : InputsOf(job_.data())) {
      const int place = wiring_.input_count++;
      wiring_.layers.push_back({.name = input.name(),
                                .key = InputKey(job_.data(), place),
                                .weights_of = place});
      blocks_[input.name()] = {.result = place};
    }
    own_blocks_.resize(size());
    int last = wiring_.input_count == 1 ? 0 : -1;
    for (int i = 0; i < job_.model_size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(
          last, Add(job_.model(i), absl::StrCat("model[", i, "]"), last, {}));
    }
    for (const JobOutput& output : OutputsOf(job_)) {
      wiring_.outputs.push_back(last);
      if (!output.spec.has_input()) continue;
      ABSL_ASSIGN_OR_RETURN(const Block block,
                            Find(output.spec.input(), output.Key("input"), ""));
      wiring_.outputs.back() = block.result;
    }
    ABSL_RETURN_IF_ERROR(CheckAllUsed());
    return std::move(wiring_);
  }

 private:
  // What a name stands for: the layers [first, result], or an input.
  struct Block {
    const v1::Layer* spec = nullptr;
    std::string key;
    std::string given_name;  // As the job has it, or empty.
    int first = 0;
    int result = 0;
    int input = -1;  // The first that it reads.
  };

  int size() const { return static_cast<int>(wiring_.layers.size()); }

  // `reader` is the name of the first named layer that needs the answer.
  absl::StatusOr<Block> Find(const std::string& name, const std::string& key,
                             const std::string& reader) const {
    if (const auto found = blocks_.find(name); found != blocks_.end())
      return found->second;
    const LayerNames::Given* const later = names_.Find(name);
    if (later == nullptr) {
      std::vector<std::string> known;
      known.reserve(blocks_.size());
      for (const auto& [each, block] : blocks_) known.push_back(each);
      return BadInput(
          "%s: no input or earlier layer is named %s; %sthe names are %s", key,
          Quoted(name), Suggestion(name, known), QuotedList(known));
    }
    if (const std::vector<std::string> cycle =
            names_.Path(name, reader.empty() ? NextNameAfter(name) : reader);
        !cycle.empty()) {
      return BadInput(
          "%s: makes a cycle, in which %s needs %s; a layer can read only "
          "inputs and earlier layers",
          key, cycle.back(), absl::StrJoin(cycle, ", which needs "));
    }
    return BadInput("%s: %s comes later, at %s; move it before this layer", key,
                    Quoted(name), later->key);
  }

  // For a layer without a name that reads `name` too early: a named layer that
  // needs `name` through it, and that `name` needs in turn.
  std::string NextNameAfter(const std::string& name) const {
    for (const std::string& other : names_.AllGiven()) {
      if (std::ranges::count(names_.Find(other)->needs, name) > 0 &&
          !names_.Path(name, other).empty())
        return other;
    }
    return "";
  }

  absl::StatusOr<std::vector<int>> InputsOfLayer(const v1::Layer& layer,
                                                 const std::string& key,
                                                 int before) const {
    std::vector<int> inputs;
    for (const std::string& name : layer.input()) {
      ABSL_ASSIGN_OR_RETURN(const Block block,
                            Find(name, key + ".input", layer.name()));
      inputs.push_back(block.result);
    }
    if (!inputs.empty() || layer.has_constant()) return inputs;
    if (before >= 0) return std::vector<int>{before};
    std::vector<std::string> names;
    names.reserve(wiring_.input_count);
    for (const v1::InputSpec& input : job_.data().inputs())
      names.push_back(input.name());
    return BadInput(
        "%s: the job has several inputs, so say which this layer reads: add "
        "`input`, with one of %s",
        key, QuotedList(names));
  }

  // Writes out a layer, and returns the place of its result.
  absl::StatusOr<int> Add(const v1::Layer& layer, const std::string& key,
                          int before, Inherited inherited) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> inputs,
                          InputsOfLayer(layer, key, before));
    inherited = inherited.In(layer);
    Block block = {.spec = &layer,
                   .key = key,
                   .given_name = layer.name(),
                   .first = size(),
                   .input = inputs.empty() ? -1 : inputs[0]};
    std::optional<Block> owner;
    if (layer.has_same_weights_as()) {
      if (layer.same_weights_as() == layer.name() && !inherited.copied) {
        return BadInput(
            "%s.same_weights_as: is its own name; name an earlier layer", key);
      }
      ABSL_ASSIGN_OR_RETURN(
          owner, Find(layer.same_weights_as(), key + ".same_weights_as", ""));
      if (owner->spec == nullptr) {
        return BadInput("%s.same_weights_as: %s is an input; name a layer", key,
                        Quoted(layer.same_weights_as()));
      }
      // A layer without a kind of its own is the other one again.
      if (layer.kind_case() == v1::Layer::KIND_NOT_SET)
        block.spec = owner->spec;
    }
    const std::string name = !layer.has_name()  ? ""
                             : inherited.copied ? names_.Next(layer.name())
                                                : layer.name();
    ABSL_ASSIGN_OR_RETURN(block.result,
                          block.spec == &layer
                              ? AddKind(layer, key, name, inputs, inherited)
                              : AddAgain(*owner, block, name, inputs));
    if (owner) ABSL_RETURN_IF_ERROR(Share(*owner, block, inherited));
    own_blocks_.resize(size(), block);
    for (int place = block.first; !name.empty() && place < size(); ++place)
      wiring_.layers[place].given_names.push_back(name);
    if (!name.empty()) blocks_[layer.name()] = blocks_[name] = block;
    blocks_.emplace(wiring_.layers[block.result].name, block);
    return block.result;
  }

  // Copies the layers of `owner`. The copies read their own input and each
  // other, and the names inside `owner` keep their meaning.
  absl::StatusOr<int> AddAgain(const Block& owner, const Block& block,
                               const std::string& name,
                               const std::vector<int>& inputs) {
    if (InnerLayers(*owner.spec).empty())
      return AddKind(*owner.spec, block.key, name, inputs, {});
    ABSL_RETURN_IF_ERROR(CheckOneInput(*owner.spec, block.key, inputs));
    const auto moved = [&](int place) {
      if (place == owner.input) return block.input;
      return place < owner.first ? place : place + block.first - owner.first;
    };
    const auto moved_key = [&](const std::string& key) {
      return block.key + key.substr(owner.key.size());
    };
    for (int place = owner.first; place <= owner.result; ++place) {
      ABSL_RETURN_IF_ERROR(CheckRoom(block.key));
      WiredLayer layer = wiring_.layers[place];
      Block own = own_blocks_[place];
      const bool is_sum = place == owner.result && owner.spec->has_residual();
      if (is_sum) own.given_name = block.given_name;
      layer.name = is_sum && !name.empty() ? name : FreeName(own);
      layer.given_names.clear();
      layer.key = own.key = moved_key(layer.key);
      std::ranges::transform(layer.inputs, layer.inputs.begin(), moved);
      own.first = moved(own.first);
      own.result = size();
      own.input = moved(own.input);
      blocks_.emplace(layer.name, own);
      own_blocks_.push_back(std::move(own));
      wiring_.layers.push_back(std::move(layer));
    }
    return size() - 1;
  }

  std::string FreeName(const Block& copy) {
    return names_.Next(copy.given_name.empty() ? CaseName(*copy.spec)
                                               : copy.given_name);
  }

  absl::Status CheckRoom(const std::string& key) const {
    if (size() - wiring_.input_count < kMaxWiredLayers) return absl::OkStatus();
    return BadInput(
        "%s: written out, the model is past the limit of %s layers; repeat "
        "fewer",
        key, Grouped(kMaxWiredLayers));
  }

  static absl::Status CheckOneInput(const v1::Layer& spec,
                                    const std::string& key,
                                    const std::vector<int>& inputs) {
    if (inputs.size() == 1) return absl::OkStatus();
    return BadInput("%s.input: %s takes one input, but has %d", key,
                    CaseName(spec), inputs.size());
  }

  absl::StatusOr<int> AddKind(const v1::Layer& spec, const std::string& key,
                              const std::string& name, std::vector<int> inputs,
                              Inherited inherited) {
    ABSL_RETURN_IF_ERROR(CheckRoom(key));
    if (!InnerLayers(spec).empty()) {
      ABSL_RETURN_IF_ERROR(CheckOneInput(spec, key, inputs));
      inherited.copied |= spec.has_repeat();
      int last = inputs[0];
      for (int copy = 0; copy < std::max(spec.repeat().times(), 1); ++copy) {
        for (int i = 0; i < InnerLayers(spec).size(); ++i) {
          ABSL_ASSIGN_OR_RETURN(
              last, Add(InnerLayers(spec)[i], InnerKey(spec, key, i), last,
                        inherited));
        }
      }
      if (spec.has_repeat()) return last;
      inputs.push_back(last);
    }
    wiring_.layers.push_back(
        {&spec, name.empty() ? names_.Next(CaseName(spec)) : name, key,
         std::move(inputs), size(), inherited.trainable.value_or(true),
         inherited.learning_rate_factor.value_or(1)});
    return size() - 1;
  }

  // Gives each layer of `block` the weights of its match in `owner`.
  absl::Status Share(const Block& owner, const Block& block,
                     const Inherited& asked) {
    const int count = block.result - block.first + 1;
    const int owned = owner.result - owner.first + 1;
    if (count != owned) {
      return BadInput(
          "%s.same_weights_as: this has %s, and %s has %d; make them alike",
          block.key, Counted(count, "layer"), owner.key, owned);
    }
    for (int i = 0; i < count; ++i) {
      WiredLayer& layer = wiring_.layers[block.first + i];
      const WiredLayer& other = wiring_.layers[owner.first + i];
      if (layer.spec->kind_case() != other.spec->kind_case()) {
        return BadInput(
            "%s.same_weights_as: %s is %s, and %s is %s; make them alike",
            block.key, layer.name, CaseName(*layer.spec), other.name,
            CaseName(*other.spec));
      }
      if (asked.trainable.value_or(other.trainable) != other.trainable ||
          asked.learning_rate_factor.value_or(other.learning_rate_factor) !=
              other.learning_rate_factor) {
        return BadInput(
            "%s: %s has the weights of %s, so set trainable and "
            "learning_rate_factor there",
            block.key, layer.name, other.name);
      }
      layer.weights_of = other.weights_of;
      layer.trainable = other.trainable;
      layer.learning_rate_factor = other.learning_rate_factor;
    }
    return absl::OkStatus();
  }

  absl::Status CheckAllUsed() const {
    std::vector<bool> used(size());
    for (const int output : wiring_.outputs) used[output] = true;
    // The last that is unused is where the branch ends.
    for (int i = size() - 1; i >= 0; --i) {
      const WiredLayer& layer = wiring_.layers[i];
      for (const int input : layer.inputs) used[input] = true;
      if (used[i] || (layer.spec == nullptr && IsReconstructed(layer.name)))
        continue;
      return layer.spec == nullptr
                 ? BadInput(
                       "%s: no layer reads the input %s; name it under a "
                       "layer's `input`, or remove it",
                       layer.key, Quoted(layer.name))
                 : BadInput(
                       "%s: nothing uses the layer %s; name it under the "
                       "`input` of a later layer or of one of the `outputs`, "
                       "or remove it",
                       layer.key, Quoted(layer.name));
    }
    return absl::OkStatus();
  }

  bool IsReconstructed(const std::string& input) const {
    return std::ranges::count(job_.outputs(), input,
                              &v1::Output::reconstructs) > 0;
  }

  const v1::JobSpec& job_;
  LayerNames names_;
  Wiring wiring_;
  // Of the layers so far. A name inside a `repeat` means the newest copy.
  std::map<std::string, Block> blocks_;
  // For each place, the smallest block that ends there.
  std::vector<Block> own_blocks_;
};

bool OnlyReshapes(const v1::Layer& spec) {
  return spec.has_reshape() || spec.has_flatten() || spec.has_identity() ||
         spec.has_permute();
}

}  // namespace

absl::StatusOr<Wiring> Wiring::Of(const v1::JobSpec& job) {
  return Wirer(job).Wire();
}

int Wiring::SourceOf(int place, bool through_slices) const {
  while (layers[place].spec != nullptr) {
    const WiredLayer& layer = layers[place];
    if (layer.inputs.size() != 1 ||
        !(OnlyReshapes(*layer.spec) ||
          (through_slices && layer.spec->has_slice())))
      return -1;
    place = layer.inputs[0];
  }
  return place;
}

std::vector<const WiredLayer*> Wiring::EmbeddingsOf(int input) const {
  std::vector<const WiredLayer*> embeddings;
  for (const WiredLayer& layer : layers) {
    if (layer.spec != nullptr && layer.spec->has_embedding() &&
        SourceOf(layer.inputs[0], /*through_slices=*/false) == input)
      embeddings.push_back(&layer);
  }
  return embeddings;
}

std::vector<int> Wiring::InputsBehind(int place) const {
  std::vector<bool> needed(layers.size());
  needed[place] = true;
  for (; place >= input_count; --place) {
    for (const int input : layers[place].inputs)
      needed[input] = needed[input] || needed[place];
  }
  std::vector<int> inputs;
  for (int input = 0; input < input_count; ++input) {
    if (needed[input]) inputs.push_back(input);
  }
  return inputs;
}

int64_t Wiring::IdLimit(int input) const {
  int64_t limit = 0;
  for (const WiredLayer* layer : EmbeddingsOf(input)) {
    const int64_t entries = layer->spec->embedding().input_dim();
    if (entries > 0) limit = limit == 0 ? entries : std::min(limit, entries);
  }
  return limit;
}

int Wiring::VocabularyOwner(int input) const {
  // Each pair is an input and a table that it goes into.
  std::vector<std::pair<int, int>> uses;
  for (const WiredLayer& layer : layers) {
    if (layer.spec == nullptr || !layer.spec->has_embedding()) continue;
    const int source = SourceOf(layer.inputs[0], /*through_slices=*/false);
    if (source >= 0) uses.emplace_back(source, layer.weights_of);
  }
  std::set<int> joined = {input};
  std::set<int> tables;
  for (size_t known = 0; known != joined.size() + tables.size();) {
    known = joined.size() + tables.size();
    for (const auto& [source, table] : uses) {
      if (joined.contains(source)) tables.insert(table);
      if (tables.contains(table)) joined.insert(source);
    }
  }
  return *joined.begin();
}

}  // namespace lockstep
