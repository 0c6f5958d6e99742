#include "common/interop/huggingface/text_families.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

constexpr TextFamily kBertFamily = {
    .family = v1::Encoder::FAMILY_BERT,
    .model_type = "bert",
    .class_stem = "Bert",
    .keys = {.width = "hidden_size",
             .layers = "num_hidden_layers",
             .heads = "num_attention_heads",
             .inner_width = "intermediate_size",
             .activation = "hidden_act",
             .dropout = "hidden_dropout_prob",
             .attention_dropout = "attention_probs_dropout_prob",
             .epsilon = "layer_norm_eps",
             .token_types = "type_vocab_size"},
    .counts_from_padding = false,
    .names = {.prefix = "bert.",
              .blocks = "encoder.layer.",
              .query = "attention.self.query",
              .key = "attention.self.key",
              .value = "attention.self.value",
              .attention_output = "attention.output.dense",
              .attention_norm = "attention.output.LayerNorm",
              .inner = "intermediate.dense",
              .output = "output.dense",
              .output_norm = "output.LayerNorm",
              .pooler = "pooler.dense",
              .classifier = "classifier"},
    .pooler_is_in_head = false};

constexpr TextFamily kDistilBertFamily = {
    .family = v1::Encoder::FAMILY_DISTILBERT,
    .model_type = "distilbert",
    .class_stem = "DistilBert",
    .keys = {.width = "dim",
             .layers = "n_layers",
             .heads = "n_heads",
             .inner_width = "hidden_dim",
             .activation = "activation",
             .dropout = "dropout",
             .attention_dropout = "attention_dropout",
             .epsilon = "",
             .token_types = ""},
    .counts_from_padding = false,
    .names = {.prefix = "distilbert.",
              .blocks = "transformer.layer.",
              .query = "attention.q_lin",
              .key = "attention.k_lin",
              .value = "attention.v_lin",
              .attention_output = "attention.out_lin",
              .attention_norm = "sa_layer_norm",
              .inner = "ffn.lin1",
              .output = "ffn.lin2",
              .output_norm = "output_layer_norm",
              .pooler = "pre_classifier",
              .classifier = "classifier"},
    .pooler_is_in_head = true};

constexpr TextFamily kXlmRobertaFamily = [] {
  TextFamily family = kBertFamily;
  family.family = v1::Encoder::FAMILY_XLM_ROBERTA;
  family.model_type = "xlm-roberta";
  family.class_stem = "XLMRoberta";
  family.counts_from_padding = true;
  family.names.prefix = "roberta.";
  family.names.pooler = "classifier.dense";
  family.names.classifier = "classifier.out_proj";
  family.pooler_is_in_head = true;
  return family;
}();

constexpr TextFamily kTextFamilies[] = {kBertFamily, kDistilBertFamily,
                                        kXlmRobertaFamily};

}  // namespace

absl::Span<const TextFamily> TextFamilies() { return kTextFamilies; }

const TextFamily& FamilyOf(const v1::Encoder& model) {
  const auto* const found =
      std::ranges::find(kTextFamilies, model.family(), &TextFamily::family);
  return found == std::end(kTextFamilies) ? kTextFamilies[0] : *found;
}

std::vector<MappedTensor> DenseTensors(const std::string& name,
                                       const std::vector<std::string>& modules,
                                       int64_t inputs, int64_t outputs) {
  const int64_t all = outputs * std::ssize(modules);
  std::vector<MappedTensor> tensors = {
      {name + "/kernel", {inputs, all}, {}, MappedTensor::kKernel},
      {name + "/bias", {all}}};
  for (const std::string& module : modules) {
    tensors[0].parts.push_back(module + ".weight");
    tensors[1].parts.push_back(module + ".bias");
  }
  return tensors;
}

std::vector<MappedTensor> TensorsOf(const v1::Encoder& model,
                                    std::string_view prefix) {
  const TextFamily::Names& names = FamilyOf(model).names;
  const int64_t width = model.width();
  std::vector<MappedTensor> tensors;
  const auto table = [&](const char* name, const char* kind, int64_t rows) {
    if (rows == 0) return;
    tensors.push_back(
        {name,
         {rows, width},
         {absl::StrCat(prefix, "embeddings.", kind, "_embeddings.weight")}});
  };
  const auto norm = [&](const std::string& name, const std::string& module) {
    tensors.push_back({name + "/gamma", {width}, {module + ".weight"}});
    tensors.push_back({name + "/beta", {width}, {module + ".bias"}});
  };
  const auto dense = [&](const std::string& name,
                         const std::vector<std::string>& modules,
                         int64_t inputs, int64_t outputs) {
    std::ranges::move(DenseTensors(name, modules, inputs, outputs),
                      std::back_inserter(tensors));
  };
  table("tokens", "word", model.token_ids());
  table("types", "token_type", model.token_types());
  table("positions", "position", model.positions());
  norm("norm", absl::StrCat(prefix, "embeddings.LayerNorm"));
  for (int i = 0; i < model.layers(); ++i) {
    const std::string own = absl::StrCat("layer_", i, "/");
    const auto of = [&](std::string_view module) {
      return absl::StrCat(prefix, names.blocks, i, ".", module);
    };
    dense(own + "attention", {of(names.query), of(names.key), of(names.value)},
          width, width);
    dense(own + "attention_output", {of(names.attention_output)}, width, width);
    norm(own + "attention_norm", of(names.attention_norm));
    dense(own + "inner", {of(names.inner)}, width, model.inner_width());
    dense(own + "output", {of(names.output)}, model.inner_width(), width);
    norm(own + "output_norm", of(names.output_norm));
  }
  return tensors;
}

}  // namespace lockstep
