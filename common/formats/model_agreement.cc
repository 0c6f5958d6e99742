#include "common/formats/model_agreement.h"

#include <algorithm>
#include <map>
#include <vector>

#include "common/base/messages.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/row_layout.h"
#include "common/data/spec/input_specs.h"
#include "common/data/spec/texts.h"
#include "common/job/graph_loss_rules.h"
#include "common/job/label_lists.h"
#include "common/job/metric_rules.h"
#include "common/job/retrieval_rules.h"
#include "common/job/training_rules.h"
#include "common/job/wiring.h"
#include "common/model/architecture.h"
#include "common/model/model_outputs.h"
#include "common/tensors/encoder_file.h"

namespace lockstep {
namespace {

bool InputsAgree(const v1::DataSpec& data, const v1::Encoding& encoding) {
  const auto same = [](const v1::InputSpec& spec, const NetworkInput& input) {
    return spec.name() == input.name &&
           spec.ids().columns_size() == input.ids.columns;
  };
  return data.inputs_size() == encoding.inputs_size() &&
         std::ranges::equal(InputsOf(data), NetworkInputs(encoding), same);
}

// Whether the columns of each input take the rows of its table in turn.
bool IdsLieEndToEnd(const v1::Encoding& encoding) {
  std::map<int, int64_t> next;
  for (int i = 0; i < encoding.features_size(); ++i) {
    const v1::Feature& feature = encoding.features(i);
    if (!feature.has_ids()) continue;
    if (feature.ids().first() != next[feature.input()]) return false;
    next[feature.input()] += IdSlotCount(encoding, i);
  }
  return true;
}

bool LabelsAgree(const JobOutput& output, const Target& target) {
  const v1::Output& spec = output.spec;
  const v1::Label& first = *target.labels[0];
  if (spec.loss().kind_case() == v1::Loss::KIND_NOT_SET ||
      spec.has_reconstructs() != first.has_reconstructs() ||
      LacksLabel(spec) != first.has_absent())
    return false;
  if ((HasLists(first) && (!HasClassLabels(spec.loss()) ||
                           first.multiple() == PicksOneClass(spec.loss()))) ||
      (first.multiple() && first.has_positive_class()) ||
      !CheckLabelLists(output, LabelLists::Of(first)).ok())
    return false;
  if (first.has_absent()) return target.count == 1;
  return first.has_reconstructs()
             ? spec.reconstructs() == first.reconstructs()
             : std::ssize(target.labels) == spec.label_size() &&
                   std::ranges::all_of(target.labels, &v1::Label::has_column);
}

// Metrics use a class's index to find its logit.
bool IndicesAgree(const ModelOutput& output, Value logits) {
  const v1::Loss& loss = output.job.spec.loss();
  const v1::Label& label = output.label();
  if (label.has_ignored_class() != EntropyOptions(loss).has_ignore_class())
    return false;
  if (!HasClassIndices(loss)) {
    return !label.has_ignored_class() &&
           label.range() != v1::Label::RANGE_INDICES;
  }
  return PicksOneClass(loss) && !HasSoftLabels(loss) &&
         output.target.labels.size() == 1 && output.steps == 1 &&
         label.range() == v1::Label::RANGE_INDICES &&
         label.class_count() == logits.size(-1);
}

bool ClassesAgree(const ModelOutput& output, Value logits) {
  if (!IndicesAgree(output, logits)) return false;
  const v1::Loss& loss = output.job.spec.loss();
  const int classes = output.label().classes().values_size();
  if (HasLists(output.label())) return classes == logits.size(-1);
  const auto fits = [&](const v1::Label* label) {
    return output.form == ModelOutput::kClass
               ? label->classes().values_size() == classes
               : !label->has_classes();
  };
  if (!std::ranges::all_of(output.target.labels, fits)) return false;
  return output.form != ModelOutput::kClass ||
         (classes >= 2 &&
          classes <= (PicksOneClass(loss) ? logits.count() : 2));
}

// Whether each embedding table has a row for every id that the encoding makes.
bool TablesHoldIds(const Wiring& wiring,
                   const std::vector<NetworkInput>& inputs,
                   const ModelGraph& graph) {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const IdLayout& ids = inputs[i].ids;
    if (ids.tokens + ids.columns == 0) continue;
    for (const WiredLayer* layer : wiring.EmbeddingsOf(i)) {
      const Value table = graph.FindWeight(
          wiring.layers[layer->weights_of].name + "/embeddings");
      if (table && (table.rank() != 2 || table.size(0) < ids.vocabulary))
        return false;
    }
  }
  return true;
}

}  // namespace

absl::Status CheckEncodingFitsJob(const v1::JobSpec& job,
                                  const v1::Encoding& encoding) {
  const v1::WindowOptions& window = job.data().window();
  if (!HasSoundColumns(encoding) || !HasSoundLabels(encoding) ||
      encoding.window().length() != window.length() ||
      (encoding.has_window() &&
       encoding.window().horizon() != window.horizon()) ||
      !Wiring::Of(job).ok() || !CheckRetrieval(job, *Wiring::Of(job)).ok() ||
      !CheckGraphLoss(job, *Wiring::Of(job)).ok() ||
      !CheckCurves(job.optimizer().torch()).ok())
    return BadInput("its description is damaged");
  if (!InputsAgree(job.data(), encoding) || !IdsLieEndToEnd(encoding)) {
    return BadInput(
        "its description is damaged: its columns do not fit its inputs");
  }
  if (!std::ranges::equal(OutputsOf(job), TargetsOf(encoding), LabelsAgree) ||
      !CheckMetrics(job).ok()) {
    return BadInput(
        "its description is damaged: its labels do not fit its outputs");
  }
  return absl::OkStatus();
}

absl::Status CheckGraphFitsModel(const ModelGraph& graph,
                                 const v1::ModelInfo& info) {
  const v1::Encoding& encoding = info.encoding();
  const std::vector<NetworkInput> inputs = NetworkInputs(encoding);
  std::vector<LayerSummary> named = graph.layers();
  std::erase_if(
      named, [](const LayerSummary& layer) { return layer.kind != "input"; });
  const auto same = [](const LayerSummary& layer, const NetworkInput& input) {
    return layer.name == input.name &&
           layer.output.count() == ElementCount(input.shape);
  };
  // A graph need not say where it has its only input.
  const bool implied = named.empty() && inputs.size() == 1;
  if (graph.input().count() != ElementCount(InputShape(encoding)) ||
      !(implied || std::ranges::equal(named, inputs, same)) ||
      !TablesHoldIds(*Wiring::Of(info.job()), inputs, graph))
    return BadInput("its graph does not fit its columns");
  const auto is_the_encoders = [](const Parameter& parameter) {
    return parameter.name.starts_with(kEncoderPrefix);
  };
  if (EncoderOf(encoding) != nullptr &&
      std::ranges::any_of(graph.parameters(), is_the_encoders))
    return BadInput("its graph has weights under its encoder's name");
  if (graph.weight_count() == 0 ||
      !CheckOutputs(info.job(), encoding, graph).ok())
    return BadInput("its graph does not fit its labels");
  if (!std::ranges::equal(ModelOutputs(info.job(), encoding), graph.outputs(),
                          ClassesAgree))
    return BadInput("its classes do not fit its network");
  return absl::OkStatus();
}

}  // namespace lockstep
