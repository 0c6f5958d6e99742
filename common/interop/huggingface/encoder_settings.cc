#include "common/interop/huggingface/encoder_settings.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/files/read_file.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

using nlohmann::json;

constexpr int64_t kMaxSettingsBytes = 64 << 20;
constexpr int kMostTokens = 1 << 22;

absl::Status Unsupported(std::string_view what) {
  return BadInput(
      "%s, which lockstep cannot run; use a BERT with WordPiece, such as "
      "sentence-transformers/all-MiniLM-L6-v2 or all-MiniLM-L12-v2 for "
      "English, or google-bert/bert-base-multilingual-cased for other "
      "languages",
      what);
}

// Returns `otherwise` if the key is missing or null.
template <typename T>
T ValueOr(const json& object, const std::string& key, T otherwise) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<T>()
                                                        : std::move(otherwise);
}

class SettingsReader {
 public:
  SettingsReader(ModelFiles files, const v1::TextOptions& job,
                 v1::Encoder& settings)
      : files_(files),
        job_(job),
        settings_(settings),
        tokenizer_(*settings.mutable_tokenizer()) {}

  absl::StatusOr<std::string> Read() try {
    ABSL_RETURN_IF_ERROR(ReadNetwork());
    ABSL_RETURN_IF_ERROR(ReadVocabulary());
    ABSL_RETURN_IF_ERROR(ReadTokenizer());
    ABSL_RETURN_IF_ERROR(ReadModules());
    ABSL_RETURN_IF_ERROR(ApplyJob());
    return absl::StrJoin(tokens_, "\n");
  } catch (const json::exception& error) {
    return BadInput("its %s is damaged: %s", reading_, Printable(error.what()));
  }

 private:
  // Parses one of the model's files. Returns null if there is no such file.
  absl::StatusOr<json> Load(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const auto path, files_(name));
    if (!path) return json();
    reading_ = name;
    ABSL_ASSIGN_OR_RETURN(const std::string text,
                          ReadFile(*path, kMaxSettingsBytes));
    return json::parse(text);
  }

  absl::Status ReadNetwork() {
    ABSL_ASSIGN_OR_RETURN(const json config, Load("config.json"));
    if (config.is_null()) {
      return BadInput(
          "it has no config.json; name a folder that a model's save() or "
          "save_pretrained() wrote");
    }
    for (const auto& [key, needed] :
         {std::pair("model_type", "bert"),
          {"hidden_act", "gelu"},
          {"position_embedding_type", "absolute"}}) {
      if (const auto value = ValueOr<std::string>(config, key, needed);
          value != needed)
        return Unsupported(absl::StrFormat("its %s is %s", key, Quoted(value)));
    }
    if (ValueOr(config, "is_decoder", false))
      return Unsupported("it is a decoder");
    settings_.set_width(config.at("hidden_size"));
    settings_.set_layers(config.at("num_hidden_layers"));
    settings_.set_heads(config.at("num_attention_heads"));
    settings_.set_inner_width(config.at("intermediate_size"));
    settings_.set_epsilon(ValueOr(config, "layer_norm_eps", 1e-12F));
    positions_ = ValueOr(config, "max_position_embeddings", 512);
    if (std::min({settings_.width(), settings_.layers(), settings_.heads(),
                  settings_.inner_width(), positions_ - 2}) < 1 ||
        settings_.width() % settings_.heads() != 0)
      return BadInput("the sizes in its config.json do not fit together");
    return absl::OkStatus();
  }

  absl::Status ReadVocabulary() {
    tokenizer_.set_lowercase(true);
    tokenizer_.set_split_cjk(true);
    tokenizer_.set_longest_word(100);
    ABSL_ASSIGN_OR_RETURN(const json whole, Load("tokenizer.json"));
    if (whole.is_null()) return ReadVocabularyLines();
    const json& model = whole.at("model");
    const json normalizer = ValueOr(whole, "normalizer", json());
    const auto type = ValueOr<std::string>(
        model, "type",
        model.contains("max_input_chars_per_word") ? "WordPiece"
                                                   : "another kind");
    if (type != "WordPiece")
      return Unsupported("its tokenizer is " + Printable(type));
    if (ValueOr<std::string>(normalizer, "type", "") != "BertNormalizer" ||
        !ValueOr(normalizer, "clean_text", true) ||
        ValueOr<std::string>(ValueOr(whole, "pre_tokenizer", json()), "type",
                             "") != "BertPreTokenizer" ||
        ValueOr<std::string>(model, "continuing_subword_prefix", "##") != "##")
      return Unsupported("its tokenizer splits text in a way of its own");
    tokenizer_.set_lowercase(ValueOr(normalizer, "lowercase", true));
    tokenizer_.set_split_cjk(ValueOr(normalizer, "handle_chinese_chars", true));
    tokenizer_.set_longest_word(
        ValueOr(model, "max_input_chars_per_word", 100));
    strip_accents_ = ValueOr(normalizer, "strip_accents", json());
    for (const auto& [token, id] : model.at("vocab").items())
      ABSL_RETURN_IF_ERROR(SetToken(id, token));
    for (const json& added : ValueOr(whole, "added_tokens", json())) {
      if (ValueOr(added, "normalized", false) ||
          ValueOr(added, "single_word", false)) {
        return Unsupported("its tokenizer has the added word " +
                           Quoted(added.at("content").get<std::string>()));
      }
      ABSL_RETURN_IF_ERROR(SetToken(added.at("id"), added.at("content")));
      tokenizer_.add_special_ids(added.at("id"));
    }
    return absl::OkStatus();
  }

  absl::Status ReadVocabularyLines() {
    ABSL_ASSIGN_OR_RETURN(const auto path, files_("vocab.txt"));
    if (!path) {
      return Unsupported(
          "it has a tokenizer without tokenizer.json or vocab.txt");
    }
    ABSL_ASSIGN_OR_RETURN(const std::string text,
                          ReadFile(*path, kMaxSettingsBytes));
    for (const std::string_view line :
         absl::StrSplit(absl::StripSuffix(text, "\n"), '\n'))
      tokens_.emplace_back(absl::StripSuffix(line, "\r"));
    return absl::OkStatus();
  }

  absl::Status SetToken(int id, const std::string& token) {
    if (id < 0 || id >= kMostTokens) {
      return BadInput("its tokenizer has the id %d, outside 0 to %s", id,
                      Grouped(kMostTokens - 1));
    }
    tokens_.resize(std::max<size_t>(tokens_.size(), id + 1));
    // A line break would corrupt the list of tokens, and no word contains one.
    if (token.find('\n') == std::string::npos) tokens_[id] = token;
    return absl::OkStatus();
  }

  // As in transformers, these keys override those of tokenizer.json.
  absl::Status ReadTokenizer() {
    ABSL_ASSIGN_OR_RETURN(const json config, Load("tokenizer_config.json"));
    if (const auto kind = ValueOr<std::string>(config, "tokenizer_class", "");
        kind.starts_with("BertJapanese"))
      return Unsupported("its tokenizer is " + Printable(kind));
    tokenizer_.set_lowercase(
        ValueOr(config, "do_lower_case", tokenizer_.lowercase()));
    tokenizer_.set_split_cjk(
        ValueOr(config, "tokenize_chinese_chars", tokenizer_.split_cjk()));
    tokenizer_.set_strip_accents(ValueOr(config, "strip_accents",
                                         strip_accents_.is_null()
                                             ? tokenizer_.lowercase()
                                             : strip_accents_.get<bool>()));
    tokenizer_.set_length(std::clamp<double>(
        ValueOr<double>(config, "model_max_length", positions_), 3,
        positions_));
    const auto special = [&](const std::string& key, const std::string& usual) {
      const json named = ValueOr<json>(config, key, usual);
      const auto found = std::ranges::find(
          tokens_,
          (named.is_object() ? named.at("content") : named).get<std::string>());
      const int id = found == tokens_.end() ? -1 : found - tokens_.begin();
      if (id >= 0 && std::ranges::count(tokenizer_.special_ids(), id) == 0)
        tokenizer_.add_special_ids(id);
      return id;
    };
    special("pad_token", "[PAD]");
    special("mask_token", "[MASK]");
    tokenizer_.set_unknown_id(special("unk_token", "[UNK]"));
    tokenizer_.set_first_id(special("cls_token", "[CLS]"));
    tokenizer_.set_last_id(special("sep_token", "[SEP]"));
    if (std::min({tokenizer_.unknown_id(), tokenizer_.first_id(),
                  tokenizer_.last_id()}) >= 0)
      return absl::OkStatus();
    return Unsupported("its vocabulary is one without [CLS], [SEP] or [UNK]");
  }

  // Reads the files that sentence-transformers adds to a plain BERT.
  absl::Status ReadModules() {
    settings_.set_pooling(v1::TextOptions::POOLING_MEAN);
    ABSL_ASSIGN_OR_RETURN(const json modules, Load("modules.json"));
    if (modules.is_null()) return absl::OkStatus();
    for (const json& module : modules) {
      const std::string type = module.at("type");
      const std::string path = module.at("path");
      if (type.ends_with(".Pooling")) {
        ABSL_RETURN_IF_ERROR(ReadPooling(path + "/config.json"));
      } else if (type.ends_with(".Normalize")) {
        settings_.set_normalize(true);
      } else if (!type.ends_with(".Transformer") || !path.empty()) {
        return Unsupported(absl::StrFormat("it has the module %s in %s",
                                           Printable(type), Quoted(path)));
      }
    }
    ABSL_ASSIGN_OR_RETURN(const json config, Load("sentence_bert_config.json"));
    tokenizer_.set_length(std::clamp(
        ValueOr(config, "max_seq_length", tokenizer_.length()), 3, positions_));
    if (ValueOr(config, "do_lower_case", false)) tokenizer_.set_lowercase(true);
    ABSL_ASSIGN_OR_RETURN(const json prompts,
                          Load("config_sentence_transformers.json"));
    if (const auto name =
            ValueOr<std::string>(prompts, "default_prompt_name", "");
        !name.empty())
      settings_.set_prefix(prompts.at("prompts").at(name).get<std::string>());
    return absl::OkStatus();
  }

  absl::Status ReadPooling(const std::string& name) {
    ABSL_ASSIGN_OR_RETURN(const json config, Load(name));
    if (config.is_null()) {
      return BadInput("it lacks the file %s that its modules.json names",
                      Printable(name));
    }
    pools_prefix_ = ValueOr(config, "include_prompt", true);
    if (job_.has_pooling()) return absl::OkStatus();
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
        "its pooling is %s, which lockstep cannot run; set data.text.pooling "
        "to mean, cls or max",
        Quoted(mode));
  }

  absl::Status ApplyJob() {
    if (job_.has_pooling()) settings_.set_pooling(job_.pooling());
    if (job_.has_prefix()) settings_.set_prefix(job_.prefix());
    if (!pools_prefix_ && !settings_.prefix().empty())
      return Unsupported("it has a pooling that leaves the prefix out");
    if (!job_.has_length()) return absl::OkStatus();
    if (job_.length() < 3 || job_.length() > positions_) {
      return BadInput(
          "it reads 3 to %d tokens, but data.text.length is %d; change that",
          positions_, job_.length());
    }
    tokenizer_.set_length(job_.length());
    return absl::OkStatus();
  }

  const ModelFiles files_;
  const v1::TextOptions& job_;
  v1::Encoder& settings_;
  v1::Tokenizer& tokenizer_;
  std::string reading_;  // The file to blame for a JSON exception.
  std::vector<std::string> tokens_;
  json strip_accents_;  // Null means only if the text is lowercased.
  int positions_ = 0;
  bool pools_prefix_ = true;
};

}  // namespace

absl::StatusOr<std::string> ReadEncoderSettings(ModelFiles files,
                                                const v1::TextOptions& job,
                                                v1::Encoder& settings) {
  return SettingsReader(files, job, settings).Read();
}

}  // namespace lockstep
