#include "common/interop/huggingface/encoder_settings.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/tokenizers/tokenizer.h"
#include "common/interop/huggingface/text_families.h"
#include "common/interop/huggingface/tokenizer_settings.h"
#include "common/pretrained/transformer.h"

namespace lockstep {
namespace {

using nlohmann::json;

absl::StatusOr<const TextFamily*> FindFamily(const json& config) {
  const auto architecture = ValueOr<std::string>(config, "architecture", "");
  if (config.contains("pretrained_cfg")) {
    return BadInput("it is %s, a model of images; give it an `image` input",
                    Quoted(architecture));
  }
  const auto type = ValueOr<std::string>(config, "model_type", "bert");
  const auto* const family =
      std::ranges::find(TextFamilies(), type, &TextFamily::model_type);
  if (family == TextFamilies().end())
    return UnsupportedModelError("its model_type is " + Quoted(type));
  for (const auto& [key, needed] : {std::pair(family->keys.activation, "gelu"),
                                    {"position_embedding_type", "absolute"}}) {
    if (const auto value = ValueOr<std::string>(config, key, needed);
        value != needed) {
      return UnsupportedModelError(
          absl::StrFormat("its %s is %s", key, Quoted(value)));
    }
  }
  if (ValueOr(config, "is_decoder", false))
    return UnsupportedModelError("it is a decoder");
  return family;
}

class SettingsReader {
 public:
  SettingsReader(ModelFiles& files, const EncoderRequest& request)
      : files_(files), request_(request) {}

  absl::StatusOr<v1::Encoder> Read() && {
    ABSL_RETURN_IF_ERROR(ReadNetwork());
    ABSL_ASSIGN_OR_RETURN(tokenizer_, ReadTokenizer(files_, longest()));
    if (tokenizer_.kind() == v1::Tokenizer::KIND_WORDPIECE &&
        settings_.token_types() > 1)
      tokenizer_.set_types_pairs(true);
    ABSL_RETURN_IF_ERROR(ReadModules());
    ABSL_RETURN_IF_ERROR(ApplyJob());
    ABSL_RETURN_IF_ERROR(CountTokenIds());
    files_.Sign(settings_);
    return std::move(settings_);
  }

 private:
  int longest() const {
    return settings_.positions() - settings_.first_position();
  }

  absl::Status ReadNetwork() {
    ABSL_ASSIGN_OR_RETURN(const json config, files_.Config());
    ABSL_ASSIGN_OR_RETURN(const TextFamily* const family, FindFamily(config));
    const TextFamily::Keys& keys = family->keys;
    settings_.set_family(family->family);
    settings_.set_width(config.at(keys.width));
    settings_.set_layers(config.at(keys.layers));
    settings_.set_heads(config.at(keys.heads));
    settings_.set_inner_width(config.at(keys.inner_width));
    settings_.set_epsilon(ValueOr(config, keys.epsilon, 1e-12F));
    settings_.set_dropout(ValueOr(config, keys.dropout, 0.1));
    settings_.set_attention_dropout(
        ValueOr(config, keys.attention_dropout, 0.1));
    settings_.set_token_ids(ValueOr(config, "vocab_size", 0));
    settings_.set_positions(ValueOr(config, "max_position_embeddings", 512));
    if (*keys.token_types != '\0')
      settings_.set_token_types(ValueOr(config, keys.token_types, 2));
    if (family->counts_from_padding) {
      settings_.set_first_position(
          std::clamp(ValueOr(config, "pad_token_id", 1), 0, 1 << 20) + 1);
    }
    const auto is_rate = [](double rate) { return rate >= 0 && rate < 1; };
    if (std::min({settings_.width(), settings_.layers(), settings_.heads(),
                  settings_.inner_width(), settings_.positions()}) < 1 ||
        longest() < 3 || settings_.epsilon() <= 0 ||
        (*keys.token_types != '\0' && settings_.token_types() < 1) ||
        settings_.layers() > Transformer::kMaxBlocks ||
        settings_.width() % settings_.heads() != 0 ||
        !is_rate(settings_.dropout()) ||
        !is_rate(settings_.attention_dropout()))
      return BadInput("the sizes in its config.json do not fit together");
    return absl::OkStatus();
  }

  // Reads the files that sentence-transformers adds to a plain model.
  absl::Status ReadModules() {
    settings_.set_pooling(v1::TextOptions::POOLING_MEAN);
    ABSL_ASSIGN_OR_RETURN(const json modules, files_.Json("modules.json"));
    if (modules.is_null()) return absl::OkStatus();
    for (const json& module : modules) {
      const std::string type = module.at("type");
      const std::string path = module.at("path");
      if (type.ends_with(".Pooling")) {
        ABSL_RETURN_IF_ERROR(ReadPooling(path + "/config.json"));
      } else if (type.ends_with(".Normalize")) {
        settings_.set_normalize(true);
      } else if (!type.ends_with(".Transformer") || !path.empty()) {
        return UnsupportedModelError(absl::StrFormat(
            "it has the module %s in %s", Printable(type), Quoted(path)));
      }
    }
    ABSL_ASSIGN_OR_RETURN(const json config,
                          files_.Json("sentence_bert_config.json"));
    tokenizer_.set_length(std::clamp(
        ValueOr(config, "max_seq_length", tokenizer_.length()), 3, longest()));
    if (ValueOr(config, "do_lower_case", false)) {
      if (tokenizer_.kind() == v1::Tokenizer::KIND_SENTENCEPIECE)
        return UnsupportedModelError("it puts texts into lower case first");
      tokenizer_.set_lowercase(true);
    }
    ABSL_ASSIGN_OR_RETURN(const json prompts,
                          files_.Json("config_sentence_transformers.json"));
    if (const auto name =
            ValueOr<std::string>(prompts, "default_prompt_name", "");
        !name.empty())
      settings_.set_prefix(prompts.at("prompts").at(name).get<std::string>());
    return absl::OkStatus();
  }

  absl::Status ReadPooling(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const json config, files_.Json(name));
    if (config.is_null()) {
      return BadInput("it lacks the file %s that its modules.json names",
                      Printable(name));
    }
    pools_prefix_ = ValueOr(config, "include_prompt", true);
    if (request_.sets_pooling) return absl::OkStatus();
    std::vector<std::string> modes;
    for (const auto& [key, value] : config.items()) {
      if (key == "pooling_mode") {
        for (const json& mode : value) modes.push_back(mode);
      } else if (std::string_view mode = key;
                 absl::ConsumePrefix(&mode, "pooling_mode_") && value == true) {
        modes.emplace_back(
            absl::StripSuffix(absl::StripSuffix(mode, "_tokens"), "_token"));
      }
    }
    const std::string mode = absl::StrJoin(modes, " and ");
    if (mode == "cls") settings_.set_pooling(v1::TextOptions::POOLING_CLS);
    if (mode == "max") settings_.set_pooling(v1::TextOptions::POOLING_MAX);
    if (mode == "cls" || mode == "max" || mode == "mean")
      return absl::OkStatus();
    return BadInput(
        "its pooling is %s, which lockstep cannot run; set %s.pooling to mean, "
        "cls or max",
        Quoted(mode), request_.pooling_key);
  }

  absl::Status ApplyJob() {
    const v1::TextOptions& text = request_.text;
    if (text.has_prefix()) settings_.set_prefix(text.prefix());
    if (!pools_prefix_ && !settings_.prefix().empty()) {
      return UnsupportedModelError(
          "it has a pooling that leaves the prefix out");
    }
    if (text.has_length()) tokenizer_.set_length(text.length());
    const int shortest = text.pair().empty() ? 3 : ShortestPair(tokenizer_);
    if (tokenizer_.length() >= shortest && tokenizer_.length() <= longest())
      return absl::OkStatus();
    return BadInput(
        "it reads %d to %d tokens, but %s.length is %d; change that", shortest,
        longest(), request_.text_key, tokenizer_.length());
  }

  // The table needs a row for each of the tokenizer's ids.
  absl::Status CountTokenIds() {
    ABSL_ASSIGN_OR_RETURN(const auto tokenizer,
                          Tokenizer::Open(tokenizer_, tokenizer_.vocabulary()));
    settings_.set_token_ids(std::max(
        settings_.token_ids(), static_cast<int>(tokenizer->tokens().size())));
    return absl::OkStatus();
  }

  ModelFiles& files_;
  const EncoderRequest& request_;
  v1::Encoder settings_;
  v1::Tokenizer& tokenizer_ = *settings_.mutable_tokenizer();
  bool pools_prefix_ = true;
};

}  // namespace

absl::StatusOr<v1::Encoder> ReadEncoderSettings(ModelFiles& files,
                                                const EncoderRequest& request) {
  return SettingsReader(files, request).Read();
}

}  // namespace lockstep
