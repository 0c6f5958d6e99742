#include "common/interop/huggingface/pretrained_import.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/data/spec/input_specs.h"
#include "common/interop/huggingface/encoder_settings.h"
#include "common/interop/huggingface/text_families.h"
#include "common/interop/huggingface/timm_resnet.h"
#include "common/job/pretrained_layers.h"

namespace lockstep {
namespace {

// Imports the model of the layers that read one input.
class InputImporter {
 public:
  InputImporter(const Wiring& wiring, int input, ImportedLayers& imported)
      : wiring_(wiring),
        input_(input),
        layers_(PretrainedReading(wiring, input)),
        imported_(imported) {}

  absl::Status Import(const v1::InputSpec& spec, DownloadListener& listener) {
    if (layers_.empty()) return absl::OkStatus();
    const v1::Pretrained& options = layers_[0]->spec->pretrained();
    v1::PretrainedModel& model = *imported_.start.add_pretrained();
    model.set_input(input_);
    return ModelFiles::Read(
        key(), options.model(),
        options.has_revision() ? std::optional(options.revision())
                               : std::nullopt,
        listener, [&](ModelFiles& files) {
          return spec.has_text()
                     ? ImportText(files, spec.text(), *model.mutable_text())
                     : ImportImage(files, *model.mutable_image());
        });
  }

 private:
  std::string key() const { return layers_[0]->key + ".pretrained"; }

  absl::Status ImportText(ModelFiles& files, const v1::TextOptions& text,
                          v1::Encoder& model) {
    const bool sets_pooling =
        std::ranges::all_of(layers_, [](const WiredLayer* layer) {
          return layer->spec->pretrained().has_pooling();
        });
    ABSL_ASSIGN_OR_RETURN(
        model,
        ReadEncoderSettings(files, {text, wiring_.layers[input_].key + ".text",
                                    key(), sets_pooling}));
    const TextFamily::Names& names = FamilyOf(model).names;
    ABSL_ASSIGN_OR_RETURN(const TorchWeights weights,
                          TorchWeights::Open(files, names.prefix));
    model.set_digest(Digest(weights.bytes()));
    std::vector<MappedTensor> tensors = TensorsOf(model);
    if (const std::string pooler(names.pooler);
        weights.ShapeOf(pooler + ".weight")) {
      std::ranges::move(
          DenseTensors("pooler", {pooler}, model.width(), model.width()),
          std::back_inserter(tensors));
    }
    return AddWeights(weights, tensors);
  }

  absl::Status ImportImage(ModelFiles& files, v1::ResNet& model) {
    ABSL_ASSIGN_OR_RETURN(model, ReadResNetSettings(files));
    ABSL_ASSIGN_OR_RETURN(const TorchWeights weights,
                          TorchWeights::Open(files));
    ABSL_RETURN_IF_ERROR(ReadResNetBlocks(weights, model));
    model.set_digest(Digest(weights.bytes()));
    return AddWeights(weights, TensorsOf(model));
  }

  absl::Status AddWeights(const TorchWeights& weights,
                          const std::vector<MappedTensor>& tensors) {
    for (const WiredLayer* const layer : layers_) {
      if (&wiring_.layers[layer->weights_of] != layer) continue;
      for (const MappedTensor& tensor : tensors) {
        ABSL_ASSIGN_OR_RETURN(std::vector<float> values, weights.Read(tensor));
        AddOwned(layer->name + "/" + tensor.name, tensor.shape,
                 std::move(values), imported_.weights);
      }
    }
    return absl::OkStatus();
  }

  const Wiring& wiring_;
  const int input_;
  const std::vector<const WiredLayer*> layers_;
  ImportedLayers& imported_;
};

}  // namespace

absl::StatusOr<ImportedLayers> ImportPretrainedLayers(
    const v1::JobSpec& job, DownloadListener& listener) {
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  ImportedLayers imported;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    ABSL_RETURN_IF_ERROR(
        InputImporter(wiring, i, imported).Import(inputs[i], listener));
  }
  // A run is reused only if it started from the same file. So the file changes
  // with the tokenizer too, but not with a commit that only edits the card.
  v1::ModelStart described = imported.start;
  for (v1::PretrainedModel& model : *described.mutable_pretrained()) {
    model.has_text() ? model.mutable_text()->clear_commit()
                     : model.mutable_image()->clear_commit();
  }
  imported.weights.metadata["models"] = Digest(described.SerializeAsString());
  return imported;
}

}  // namespace lockstep
