#include "common/interop/huggingface/transformers_folder.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/storage/export_folder.h"
#include "common/data/tokenizers/tokenizer.h"
#include "common/interop/huggingface/classifier_head.h"
#include "common/interop/huggingface/text_families.h"
#include "common/interop/huggingface/timm_resnet.h"
#include "common/interop/huggingface/tokenizer_file.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

using nlohmann::json;

// In config.json, the digest of the model that was exported.
constexpr char kDigestKey[] = "lockstep_digest";

absl::Cord JsonFile(const json& value) {
  return absl::Cord(value.dump(2, ' ', false, json::error_handler_t::replace) +
                    '\n');
}

// When transformers saves a model again, it keeps the digest and adds its
// version.
bool IsOwnConfig(std::string_view text) {
  const json config = json::parse(text, nullptr, /*allow_exceptions=*/false);
  return config.contains(kDigestKey) &&
         !config.contains("transformers_version");
}

json TextConfig(const ClassifierHead& head, const std::string& architecture) {
  const v1::Encoder& model = head.text->pretrained();
  const TextFamily& family = FamilyOf(model);
  const TextFamily::Keys& keys = family.keys;
  json config = {{"architectures", {architecture}},
                 {"model_type", family.model_type},
                 {"vocab_size", model.token_ids()},
                 {"max_position_embeddings", model.positions()},
                 {"pad_token_id", family.counts_from_padding
                                      ? model.first_position() - 1
                                      : model.tokenizer().padding_id()},
                 {keys.width, model.width()},
                 {keys.layers, model.layers()},
                 {keys.heads, model.heads()},
                 {keys.inner_width, model.inner_width()},
                 {keys.activation, "gelu"},
                 {keys.dropout, model.dropout()},
                 {keys.attention_dropout, model.attention_dropout()},
                 {keys.epsilon, model.epsilon()},
                 {keys.token_types, model.token_types()}};
  config.erase("");  // The keys that the family lacks.
  for (size_t i = 0; i < head.labels.size(); ++i) {
    config["id2label"][absl::StrCat(i)] = head.labels[i];
    config["label2id"][head.labels[i]] = i;
  }
  return config;
}

// timm's arguments for a ResNet of these sizes.
json ModelArguments(const v1::ResNet& model) {
  json arguments;
  const v1::ResNet::Block& first = model.blocks(0);
  const int expansion = first.convolutions_size() > 2 ? 4 : 1;
  for (const v1::ResNet::Block& block : model.blocks()) {
    const int stage = std::clamp(block.stage(), 0, 3);
    json& count = arguments["layers"][stage];
    count = count.is_null() ? 1 : count.get<int>() + 1;
    arguments["channels"][stage] =
        block.convolutions().rbegin()->filters() / expansion;
  }
  if (model.stem_size() > 1) arguments["stem_width"] = model.stem(1).filters();
  if (expansion == 1) return arguments;
  const v1::ResNet::Convolution& middle = first.convolutions(1);
  arguments["cardinality"] = middle.groups();
  arguments["base_width"] =
      int64_t{64} * expansion * middle.filters() /
      (int64_t{middle.groups()} * first.convolutions(2).filters());
  return arguments;
}

json ImageConfig(const ClassifierHead& head) {
  const v1::Image& image = *head.image;
  const v1::ResNet& model = image.pretrained();
  const bool bicubic = image.filter() == v1::Image::FILTER_BICUBIC;
  return {{"architecture", model.architecture()},
          {"num_classes", head.labels.size()},
          {"num_features", head.kernel.size() / head.labels.size()},
          {"model_args", ModelArguments(model)},
          {"label_names", head.labels},
          {"pretrained_cfg",
           {{"input_size", {image.channels(), image.height(), image.width()}},
            {"interpolation", bicubic ? "bicubic" : "bilinear"},
            {"crop_pct", image.crop_fraction()},
            {"crop_mode", "center"},
            {"mean", model.mean()},
            {"std", model.deviation()},
            {"num_classes", head.labels.size()},
            {"classifier", "fc"}}}};
}

// Null for tags, whose classes have no such key.
json ProblemType(ClassifierHead::Task task) {
  switch (task) {
    case ClassifierHead::kOneLabel:
      return "single_label_classification";
    case ClassifierHead::kSeveralLabels:
      return "multi_label_classification";
    case ClassifierHead::kNumbers:
      return "regression";
    case ClassifierHead::kTags:
      break;
  }
  return nullptr;
}

absl::StatusOr<json> TokenizerConfig(const v1::Encoder& model) {
  const v1::Tokenizer& settings = model.tokenizer();
  ABSL_ASSIGN_OR_RETURN(const auto tokenizer,
                        Tokenizer::Open(settings, settings.vocabulary()));
  json inputs = {"input_ids", "attention_mask"};
  if (settings.types_pairs()) inputs.push_back("token_type_ids");
  // This class takes tokenizer.json as it is.
  json config = {{"tokenizer_class", "PreTrainedTokenizerFast"},
                 {"model_max_length", settings.length()},
                 {"model_input_names", inputs}};
  for (const auto& [key, id] : {std::pair("cls_token", settings.first_id()),
                                {"sep_token", settings.last_id()},
                                {"unk_token", settings.unknown_id()},
                                {"pad_token", settings.padding_id()}})
    config[key] = tokenizer->tokens()[id];
  return config;
}

absl::StatusOr<absl::Cord> WeightsFile(const Model& model,
                                       const ClassifierHead& head) {
  Safetensors file;
  file.metadata["format"] = "pt";
  const int64_t labels = std::ssize(head.labels);
  const int64_t width = std::ssize(head.kernel) / labels;
  std::vector<MappedTensor> tensors;
  std::string classifier = "fc";
  if (head.text) {
    const v1::Encoder& encoder = head.text->pretrained();
    const TextFamily::Names& names = FamilyOf(encoder).names;
    tensors = TensorsOf(encoder, names.prefix);
    classifier = head.pooler.empty() ? "classifier" : names.classifier;
  } else {
    tensors = TensorsOf(head.image->pretrained());
  }
  for (MappedTensor& tensor : tensors)
    tensor.name = absl::StrCat(head.network, "/", tensor.name);
  if (!head.pooler.empty()) {
    const TextFamily& family = FamilyOf(head.text->pretrained());
    const std::string module =
        absl::StrCat(family.pooler_is_in_head ? "" : family.names.prefix,
                     family.names.pooler);
    std::ranges::move(DenseTensors(head.pooler, {module}, width, width),
                      std::back_inserter(tensors));
  }
  for (const MappedTensor& tensor : tensors) {
    const absl::Span<const float> values = WeightValues(model, tensor.name);
    if (std::ssize(values) != ElementCount(tensor.shape))
      return BadInput("%s is damaged: it lacks %s", model.path, tensor.name);
    AddTorchTensors(tensor, values.data(), file);
  }
  const auto last = DenseTensors("", {classifier}, width, labels);
  AddTorchTensors(last[0], head.kernel.data(), file);
  AddTorchTensors(last[1], head.bias.data(), file);
  return file.View();
}

}  // namespace

absl::StatusOr<TransformersFolder> WriteTransformersFolder(
    const Model& model, const std::string& folder) {
  ABSL_ASSIGN_OR_RETURN(const ClassifierHead head, ClassifierHeadOf(model));
  std::vector<FolderFile> files = {{"model.safetensors"}};
  ABSL_ASSIGN_OR_RETURN(files[0].contents, WeightsFile(model, head));
  TransformersFolder written;
  json config;
  if (head.text) {
    const v1::Encoder& encoder = head.text->pretrained();
    const bool tags = head.task == ClassifierHead::kTags;
    written = {tags ? "token-classification" : "text-classification",
               absl::StrCat(FamilyOf(encoder).class_stem, "For",
                            tags ? "Token" : "Sequence", "Classification")};
    config = TextConfig(head, written.architecture);
    ABSL_ASSIGN_OR_RETURN(const auto tokenizers, client::TokenizerFiles(model));
    files.push_back({"tokenizer.json", absl::Cord(tokenizers[0].contents)});
    ABSL_ASSIGN_OR_RETURN(const json tokenizer, TokenizerConfig(encoder));
    files.push_back({"tokenizer_config.json", JsonFile(tokenizer)});
  } else {
    written = {"image-classification", head.image->pretrained().architecture()};
    config = ImageConfig(head);
  }
  config["problem_type"] = ProblemType(head.task);
  config[kDigestKey] = model.info.outcome().digest();
  files.push_back({"config.json", JsonFile(config)});
  ABSL_RETURN_IF_ERROR(WriteExportFolder(folder, files, IsOwnConfig));
  for (const FolderFile& file : files) written.files.push_back(file.name);
  return written;
}

}  // namespace lockstep
