#include "common/job/data_needs.h"

#include <algorithm>
#include <utility>

#include "common/data/spec/input_specs.h"
#include "common/job/job_rules.h"
#include "common/job/label_lists.h"
#include "common/job/outputs.h"
#include "common/job/pretrained_layers.h"
#include "common/job/wiring.h"

namespace lockstep {
namespace {

std::vector<OutputConfig> OutputConfigs(const v1::JobSpec& job) {
  std::vector<OutputConfig> configs;
  for (const JobOutput& output : OutputsOf(job)) {
    const v1::Output& spec = output.spec;
    const bool own_weight =
        output.listed_at >= 0 && job.outputs(output.listed_at).has_weight();
    configs.push_back(
        {.labels = {spec.label().begin(), spec.label().end()},
         .has_classes = HasClassLabels(spec.loss()),
         .range = LabelRangeOf(spec.loss()),
         .weight = spec.weight(),
         .label_key = output.Key("label"),
         .weight_key = own_weight ? output.Key("weight") : "data.weight"});
  }
  return configs;
}

std::vector<InputConfig> InputConfigs(const v1::JobSpec& job) {
  const absl::StatusOr<Wiring> wiring = Wiring::Of(job);
  const std::vector<JobOutput> outputs = OutputsOf(job);
  std::vector<InputConfig> configs;
  for (v1::InputSpec& spec : InputsOf(job.data())) {
    const int place = configs.size();
    InputConfig& config = configs.emplace_back(
        std::move(spec), InputKey(job.data(), place), place);
    for (const JobOutput& output : outputs) {
      if (output.spec.reconstructs() == config.spec.name())
        config.range = std::max(config.range, LabelRangeOf(output.spec.loss()));
    }
    // The job in a model file is not checked, and scoring needs no layers.
    if (!wiring.ok()) continue;
    config.vocabulary_owner = wiring->VocabularyOwner(place);
    config.pretrained = !PretrainedReading(*wiring, place).empty();
    config.input_dim = wiring->IdLimit(place);
    for (const WiredLayer* const layer : wiring->EmbeddingsOf(place)) {
      if (config.embedding_key.empty() &&
          layer->spec->embedding().input_dim() == config.input_dim)
        config.embedding_key = layer->key;
    }
  }
  return configs;
}

}  // namespace

DataConfig DataConfigOf(const v1::JobSpec& job) {
  DataConfig config = {.spec = job.data(),
                       .inputs = InputConfigs(job),
                       .outputs = OutputConfigs(job),
                       .counts_new_values = job.has_init_from(),
                       .seed = static_cast<uint64_t>(job.seed())};
  const std::vector<LabelLists> lists = LabelListsOf(job);
  for (size_t i = 0; i < lists.size(); ++i) {
    config.outputs[i].lists = lists[i];
    if (lists[i].has_tags()) config.inputs[lists[i].tags_of].tagged = true;
  }
  return config;
}

v1::Label::Range LabelRangeOf(const v1::Loss& loss) {
  if (loss.has_poisson()) return v1::Label::RANGE_NOT_NEGATIVE;
  if (HasClassIndices(loss)) return v1::Label::RANGE_INDICES;
  if (!HasSoftLabels(loss)) return v1::Label::RANGE_ANY;
  return PicksOneClass(loss) ? v1::Label::RANGE_DISTRIBUTION
                             : v1::Label::RANGE_PROBABILITIES;
}

void SetLabelRange(const v1::Loss& loss, v1::Label& label) {
  label.clear_range();
  label.clear_ignored_class();
  if (LabelRangeOf(loss) != v1::Label::RANGE_ANY)
    label.set_range(LabelRangeOf(loss));
  if (const v1::CrossEntropy entropy = EntropyOptions(loss);
      entropy.has_ignore_class()) {
    label.set_ignored_class(entropy.ignore_class());
  }
}

std::vector<std::string> WeightColumns(const v1::JobSpec& job) {
  return DataConfig{.spec = job.data(), .outputs = OutputConfigs(job)}
      .WeightColumns();
}

bool IsWeighted(const v1::JobSpec& job) {
  return std::ranges::any_of(OutputsOf(job), [](const JobOutput& output) {
    return output.spec.has_weight() || !output.spec.class_weight().empty();
  });
}

PassCounts PassCountsOf(const v1::JobSpec& job, int64_t train_rows) {
  const int64_t steps = job.epochs() * StepsPerEpoch(job, train_rows);
  return {.train = (steps - 1) / StepsPerPass(job, train_rows) + 1,
          .validation = job.epochs()};
}

}  // namespace lockstep
