#include "common/interop/huggingface/tokenizer_settings.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/tokenizers/unigram_model.h"

namespace lockstep {
namespace {

using nlohmann::json;

constexpr int kMostTokens = 1 << 22;

absl::Status OwnSplittingError() {
  return UnsupportedModelError("its tokenizer splits text in a way of its own");
}

std::string TypeOf(const json& step) {
  return ValueOr<std::string>(step, "type", "");
}

// The steps of a tokenizer.json's normalizer or pre-tokenizer.
std::vector<json> StepsOf(const json& whole, const std::string& part,
                          const std::string& list) {
  const json step = ValueOr(whole, part, json());
  if (step.is_null()) return {};
  if (TypeOf(step) == "Sequence") return step.at(list);
  return std::vector<json>(1, step);
}

class TokenizerReader {
 public:
  explicit TokenizerReader(ModelFiles& files) : files_(files) {}

  absl::StatusOr<v1::Tokenizer> Read(int longest) && {
    ABSL_ASSIGN_OR_RETURN(const json whole, files_.Json("tokenizer.json"));
    ABSL_RETURN_IF_ERROR(whole.is_null() ? ReadOlderFiles() : ReadWhole(whole));
    ABSL_ASSIGN_OR_RETURN(const json config,
                          files_.Json("tokenizer_config.json"));
    if (const auto kind = ValueOr<std::string>(config, "tokenizer_class", "");
        kind.starts_with("BertJapanese"))
      return UnsupportedModelError("its tokenizer is " + Printable(kind));
    settings_.set_length(std::clamp<double>(
        ValueOr<double>(config, "model_max_length", longest), 3, longest));
    ABSL_RETURN_IF_ERROR(FindSpecialTokens(config));
    unigram_ ? FinishSentencePiece() : FinishWordPiece(config);
    return std::move(settings_);
  }

 private:
  absl::Status ReadWhole(const json& whole) {
    // Older files do not name the type.
    const json& model = whole.at("model");
    std::string type = TypeOf(model);
    if (type.empty()) {
      type = model.contains("max_input_chars_per_word") ? "WordPiece"
             : model.contains("merges")                 ? "BPE"
             : model.contains("unk_id")                 ? "Unigram"
                                                        : "another kind";
    }
    if (type != "WordPiece" && type != "Unigram")
      return UnsupportedModelError("its tokenizer is " + Printable(type));
    ABSL_RETURN_IF_ERROR(type == "Unigram" ? ReadUnigram(whole)
                                           : ReadWordPiece(whole));
    for (const json& added : ValueOr(whole, "added_tokens", json())) {
      // XLM-RoBERTa's <mask> is normalized, which leaves it as it is.
      const bool is_mask = unigram_ && added.at("content") == "<mask>";
      if ((ValueOr(added, "normalized", false) && !is_mask) ||
          ValueOr(added, "single_word", false)) {
        return UnsupportedModelError(
            "its tokenizer has the added word " +
            Quoted(added.at("content").get<std::string>()));
      }
      ABSL_RETURN_IF_ERROR(SetToken(added.at("id"), added.at("content")));
      settings_.add_special_ids(added.at("id"));
    }
    return absl::OkStatus();
  }

  absl::Status ReadWordPiece(const json& whole) {
    const json& model = whole.at("model");
    normalizer_ = ValueOr(whole, "normalizer", json());
    if (TypeOf(normalizer_) != "BertNormalizer" ||
        !ValueOr(normalizer_, "clean_text", true) ||
        TypeOf(ValueOr(whole, "pre_tokenizer", json())) != "BertPreTokenizer" ||
        ValueOr<std::string>(model, "continuing_subword_prefix", "##") != "##")
      return OwnSplittingError();
    longest_word_ = ValueOr(model, "max_input_chars_per_word", longest_word_);
    if (model.at("vocab").empty())
      return BadInput("its tokenizer has no words");
    for (const auto& [token, id] : model.at("vocab").items())
      ABSL_RETURN_IF_ERROR(SetToken(id, token));
    return absl::OkStatus();
  }

  absl::Status ReadUnigram(const json& whole) {
    const json& model = whole.at("model");
    UnigramModel& unigram = unigram_.emplace();
    for (const json& step : StepsOf(whole, "normalizer", "normalizers")) {
      // SentencePiece itself drops the spaces that the other two do.
      const bool known =
          TypeOf(step) == "Precompiled"
              ? absl::Base64Unescape(
                    step.at("precompiled_charsmap").get<std::string>(),
                    &unigram.normalizer)
              : TypeOf(step) == "Strip" ||
                    (TypeOf(step) == "Replace" &&
                     step.at("pattern") == json{{"Regex", " {2,}"}});
      if (!known) return OwnSplittingError();
    }
    std::vector<json> splits = StepsOf(whole, "pre_tokenizer", "pretokenizers");
    std::erase_if(splits, [](const json& step) {
      return TypeOf(step) == "WhitespaceSplit";
    });
    if (splits.size() != 1 || TypeOf(splits[0]) != "Metaspace" ||
        !ValueOr(splits[0], "add_prefix_space", true) ||
        ValueOr<std::string>(splits[0], "prepend_scheme", "") == "never" ||
        ValueOr(model, "byte_fallback", false))
      return OwnSplittingError();
    for (const json& piece : model.at("vocab")) {
      unigram.pieces.push_back({piece.at(0), piece.at(1)});
      tokens_.push_back(piece.at(0));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOlderFiles() {
    ABSL_ASSIGN_OR_RETURN(const json added, files_.Json("added_tokens.json"));
    for (const auto& [word, id] : added.items()) {
      if (!word.starts_with('[') && !word.starts_with('<')) {
        return UnsupportedModelError("its tokenizer has the added word " +
                                     Quoted(word));
      }
    }
    ABSL_ASSIGN_OR_RETURN(const auto lines, files_.Text("vocab.txt"));
    if (lines) {
      for (const std::string_view line :
           absl::StrSplit(absl::StripSuffix(*lines, "\n"), '\n'))
        tokens_.emplace_back(absl::StripSuffix(line, "\r"));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const auto bytes,
                          files_.Text("sentencepiece.bpe.model"));
    if (!bytes) {
      return BadInput(
          "it has no tokenizer.json, vocab.txt or sentencepiece.bpe.model; "
          "save its tokenizer beside it, with save_pretrained()");
    }
    ABSL_ASSIGN_OR_RETURN(unigram_, UnigramModel::Parse(*bytes));
    // XLM-RoBERTa puts four tokens in place of the file's first three, and one
    // more at the end.
    std::vector<UnigramModel::Piece>& pieces = unigram_->pieces;
    if (pieces.size() < 3 || unigram_->unknown_id != 0)
      return OwnSplittingError();
    pieces.erase(pieces.begin(), pieces.begin() + 3);
    pieces.insert(pieces.begin(), {{"<s>"}, {"<pad>"}, {"</s>"}, {"<unk>"}});
    pieces.push_back({"<mask>"});
    for (const UnigramModel::Piece& piece : pieces)
      tokens_.push_back(piece.text);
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

  absl::Status FindSpecialTokens(const json& config) {
    const auto special = [&](const std::string& key, const char* in_wordpiece,
                             const char* in_unigram) {
      const json named =
          ValueOr<json>(config, key, unigram_ ? in_unigram : in_wordpiece);
      const auto found = std::ranges::find(
          tokens_,
          (named.is_object() ? named.at("content") : named).get<std::string>());
      const int id = found == tokens_.end() ? -1 : found - tokens_.begin();
      if (id >= 0 && std::ranges::count(settings_.special_ids(), id) == 0)
        settings_.add_special_ids(id);
      return id;
    };
    if (const int id = special("pad_token", "[PAD]", "<pad>"); id > 0)
      settings_.set_padding_id(id);
    special("mask_token", "[MASK]", "<mask>");
    settings_.set_unknown_id(special("unk_token", "[UNK]", "<unk>"));
    settings_.set_first_id(special("cls_token", "[CLS]", "<s>"));
    settings_.set_last_id(special("sep_token", "[SEP]", "</s>"));
    if (std::min({settings_.unknown_id(), settings_.first_id(),
                  settings_.last_id()}) >= 0)
      return absl::OkStatus();
    return UnsupportedModelError(
        unigram_ ? "its vocabulary is one without <s>, </s> or <unk>"
                 : "its vocabulary is one without [CLS], [SEP] or [UNK]");
  }

  // As in transformers, the config's keys override those of tokenizer.json.
  void FinishWordPiece(const json& config) {
    const bool lowercase = ValueOr(config, "do_lower_case",
                                   ValueOr(normalizer_, "lowercase", true));
    settings_.set_lowercase(lowercase);
    settings_.set_split_cjk(
        ValueOr(config, "tokenize_chinese_chars",
                ValueOr(normalizer_, "handle_chinese_chars", true)));
    settings_.set_strip_accents(
        ValueOr(config, "strip_accents",
                ValueOr(normalizer_, "strip_accents", lowercase)));
    settings_.set_longest_word(longest_word_);
    settings_.set_vocabulary(absl::StrJoin(tokens_, "\n"));
  }

  void FinishSentencePiece() {
    UnigramModel& unigram = *unigram_;
    unigram.pieces.resize(tokens_.size());
    for (const int id : settings_.special_ids())
      unigram.pieces[id] = {.text = tokens_[id], .special = true};
    unigram.unknown_id = settings_.unknown_id();
    settings_.set_kind(v1::Tokenizer::KIND_SENTENCEPIECE);
    settings_.set_separators(2);
    settings_.set_vocabulary(unigram.Serialize());
  }

  ModelFiles& files_;
  v1::Tokenizer settings_;
  std::vector<std::string> tokens_;
  std::optional<UnigramModel> unigram_;
  // These two are WordPiece's.
  json normalizer_;
  int longest_word_ = 100;
};

}  // namespace

absl::StatusOr<v1::Tokenizer> ReadTokenizer(ModelFiles& files, int longest) {
  return TokenizerReader(files).Read(longest);
}

}  // namespace lockstep
