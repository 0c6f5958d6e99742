#include "common/interop/huggingface/tokenizer_file.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "common/data/spec/texts.h"
#include "common/data/tokenizers/tokenizer.h"
#include "common/data/tokenizers/unigram_model.h"
#include "common/data/tokenizers/word_breaks.h"
#include "common/tensors/encoder_file.h"
#include "nlohmann/json.hpp"
#include "unicode/normalizer2.h"
#include "unicode/uchar.h"

namespace lockstep::client {
namespace {

using Json = nlohmann::json;

Json BertNormalizer(bool split_cjk, bool strip_accents, bool lowercase) {
  return {{"type", "BertNormalizer"},
          {"clean_text", true},
          {"handle_chinese_chars", split_cjk},
          {"strip_accents", strip_accents},
          {"lowercase", lowercase}};
}

Json Outline(const std::vector<std::string>& tokens, int length,
             const Json& padding, int padding_id = 0) {
  Json file = {{"version", "1.0"},
               {"added_tokens", Json::array()},
               {"truncation",
                {{"direction", "Right"},
                 {"max_length", length},
                 {"strategy", "LongestFirst"},
                 {"stride", 0}}},
               {"padding",
                {{"strategy", padding},
                 {"direction", "Right"},
                 {"pad_id", padding_id},
                 {"pad_type_id", 0},
                 {"pad_token", tokens[padding_id]}}},
               {"pre_tokenizer", {{"type", "BertPreTokenizer"}}}};
  for (size_t id = 0; id < tokens.size(); ++id)
    file["model"]["vocab"][tokens[id]] = id;
  return file;
}

Json Split(const std::string& pattern, const char* behavior, bool invert) {
  return {{"type", "Split"},
          {"behavior", behavior},
          {"invert", invert},
          {"pattern", {{"Regex", pattern}}}};
}

Json Replace(const std::string& pattern, const std::string& content) {
  return {{"type", "Replace"},
          {"pattern", {{"Regex", pattern}}},
          {"content", content}};
}

// The rules of common/data/tokenizers/bert_words.cc.
void AddFirstWordRules(Json& file) {
  file["normalizer"] = {{"type", "Sequence"},
                        {"normalizers",
                         {BertNormalizer(true, false, false),
                          {{"type", "NFC"}},
                          {{"type", "Lowercase"}}}}};
  const Json letters = Split(
      R"([\x{E00}-\x{EFF}\x{1000}-\x{109F}\x{1780}-\x{17FF}\x{3040}-\x{30FF}\x{FF66}-\x{FF9F}&&\P{M}]\p{M}*)",
      "Isolated", false);
  file["pre_tokenizer"] = {{"type", "Sequence"},
                           {"pretokenizers", {file["pre_tokenizer"], letters}}};
}

std::string Escaped(char32_t c) {
  return absl::StrFormat("\\x{%X}", static_cast<uint32_t>(c));
}

// A character class for each kind. They are spelt out because the regular
// expressions of `tokenizers` know another version of Unicode.
std::map<CharacterKind, std::string> CharacterClasses() {
  std::map<CharacterKind, std::string> classes;
  // The surrogates lie between these.
  for (auto [first, end] :
       {std::pair<char32_t, char32_t>(0, 0xD800), {0xE000, 0x110000}}) {
    while (first < end) {
      const CharacterKind kind = KindOf(first);
      char32_t last = first;
      while (last + 1 < end && KindOf(last + 1) == kind) ++last;
      classes[kind] += Escaped(first);
      if (last > first) classes[kind] += '-' + Escaped(last);
      first = last + 1;
    }
  }
  for (auto& [kind, ranges] : classes) ranges = absl::StrCat("[", ranges, "]");
  return classes;
}

// What is left of case folding after the steps NFD and Lowercase.
void AddCaseFolding(Json& steps) {
  UErrorCode error = U_ZERO_ERROR;
  const icu::Normalizer2& nfd = *icu::Normalizer2::getNFDInstance(error);
  icu::UnicodeString parts;
  for (UChar32 c = 0; c <= UCHAR_MAX_VALUE; ++c) {
    if (u_tolower(c) != c) continue;
    icu::UnicodeString folded;
    for (const char32_t each : FoldCase(c))
      folded.append(static_cast<UChar32>(each));
    if (folded == icu::UnicodeString(c) || nfd.getDecomposition(c, parts))
      continue;
    std::string content;
    steps.push_back(Replace(Escaped(c), folded.toUTF8String(content)));
  }
}

// The rules of common/data/tokenizers/word_breaks.cc.
void AddFoldedWordRules(Json& file) {
  using enum CharacterKind;
  std::map<CharacterKind, std::string> of = CharacterClasses();
  Json steps = {
      Replace(of[kSpace], " "),
      Replace(of[kInvisible], ""),
      Replace(absl::Substitute("(?<!$0)$1|$1(?!$0)", of[kEmoji], of[kJoiner]),
              ""),
      {{"type", "NFD"}},
      {{"type", "Lowercase"}}};
  AddCaseFolding(steps);
  steps.push_back(Replace(
      absl::Substitute(R"((?<=[$0-$1])[\x{300}-\x{36F}]+|(?<=i)\x{307}+)",
                       Escaped(kFirstGreek), Escaped(kLastGreek)),
      ""));
  steps.push_back({{"type", "NFC"}});
  file["normalizer"] = {{"type", "Sequence"}, {"normalizers", steps}};
  const std::string word =
      absl::Substitute("$0|$1{1,2}|$2(?:$3$2)*|$4$5*|$6(?:(?!$0)[$6$5])*",
                       "[0-9#*]" + of[kKeycap], of[kFlagHalf], of[kEmoji],
                       of[kJoiner], of[kSingle], of[kMark], of[kLetter]);
  file["pre_tokenizer"] = Split(word, "Removed", true);
}

Json OfWords(const v1::TextEncoding& text) {
  // No word has a bracket in it.
  std::vector<std::string> tokens = {"[PAD]", "[UNK]"};
  tokens.insert(tokens.end(), text.vocabulary().begin(),
                text.vocabulary().end());
  Json file = Outline(tokens, text.length(), {{"Fixed", text.length()}});
  file["model"].update({{"type", "WordLevel"}, {"unk_token", tokens[1]}});
  (text.words_version() == 1 ? AddFirstWordRules : AddFoldedWordRules)(file);
  return file;
}

// The special tokens round a text and round a pair. `start` has the first
// token's id, and those of any prefix.
Json Frame(const std::vector<std::string>& tokens,
           const v1::Tokenizer& settings, const std::vector<int>& start) {
  Json frame = {{"type", "TemplateProcessing"}};
  const auto special = [&](const std::string& name, const std::vector<int>& ids,
                           int type) {
    Json& entry = frame["special_tokens"][name] = {{"id", name}, {"ids", ids}};
    for (const int id : ids) entry["tokens"].push_back(tokens[id]);
    return Json{{"SpecialToken", {{"id", name}, {"type_id", type}}}};
  };
  const auto text = [](const char* name, int type) {
    return Json{{"Sequence", {{"id", name}, {"type_id", type}}}};
  };
  const std::vector<int> end = {settings.last_id()};
  const int second = settings.types_pairs() ? 1 : 0;
  Json steps = {special("start", start, 0), text("A", 0),
                special("end", end, 0)};
  frame["single"] = steps;
  if (settings.separators() > 1) steps.push_back(special("end", end, 0));
  steps.push_back(text("B", second));
  steps.push_back(special("end", end, second));
  frame["pair"] = steps;
  return frame;
}

void AddWordPiece(const std::vector<std::string>& tokens,
                  const v1::Tokenizer& settings, Json& file) {
  file["model"].update({{"type", "WordPiece"},
                        {"unk_token", tokens[settings.unknown_id()]},
                        {"continuing_subword_prefix", "##"},
                        {"max_input_chars_per_word", settings.longest_word()}});
  file["normalizer"] = BertNormalizer(
      settings.split_cjk(), settings.strip_accents(), settings.lowercase());
  file["decoder"] = {
      {"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
}

absl::Status AddUnigram(std::string_view vocabulary, Json& file) {
  ABSL_ASSIGN_OR_RETURN(const UnigramModel model,
                        UnigramModel::Parse(vocabulary));
  Json pieces = Json::array();
  for (const UnigramModel::Piece& piece : model.pieces)
    pieces.push_back({piece.text, piece.score});
  file["model"] = {{"type", "Unigram"},
                   {"unk_id", model.unknown_id},
                   {"vocab", std::move(pieces)}};
  file["normalizer"] =
      model.normalizer.empty()
          ? Json{{"type", "Sequence"}, {"normalizers", Json::array()}}
          : Json{
                {"type", "Precompiled"},
                {"precompiled_charsmap", absl::Base64Escape(model.normalizer)}};
  file["decoder"] = {{"type", "Metaspace"},
                     {"replacement", "\u2581"},
                     {"prepend_scheme", "always"}};
  file["pre_tokenizer"] = {
      {"type", "Sequence"},
      {"pretokenizers", {{{"type", "WhitespaceSplit"}}, file["decoder"]}}};
  return absl::OkStatus();
}

absl::StatusOr<Json> OfPretrained(const v1::Encoder& encoder,
                                  std::string_view vocabulary) {
  const v1::Tokenizer& settings = encoder.tokenizer();
  ABSL_ASSIGN_OR_RETURN(const auto own, Tokenizer::Open(settings, vocabulary));
  const std::vector<std::string> tokens(own->tokens().begin(),
                                        own->tokens().end());
  Json file =
      Outline(tokens, settings.length(), "BatchLongest", settings.padding_id());
  const bool unigram = settings.kind() == v1::Tokenizer::KIND_SENTENCEPIECE;
  if (unigram) {
    ABSL_RETURN_IF_ERROR(AddUnigram(vocabulary, file));
  } else {
    AddWordPiece(tokens, settings, file);
  }
  for (const int id : settings.special_ids()) {
    file["added_tokens"].push_back({{"id", id},
                                    {"content", tokens[id]},
                                    {"special", true},
                                    {"normalized", false},
                                    {"single_word", false},
                                    {"lstrip", false},
                                    {"rstrip", false}});
  }
  // A prefix that ends within a word changes how the text's first is cut.
  const std::string& prefix = encoder.prefix();
  const bool joins = !prefix.empty() && !absl::ascii_isspace(prefix.back()) &&
                     (unigram || !absl::ascii_ispunct(prefix.back()));
  if (joins) {
    file["normalizer"] = {
        {"type", "Sequence"},
        {"normalizers",
         {{{"type", "Prepend"}, {"prepend", prefix}}, file["normalizer"]}}};
  }
  std::vector<int> start = own->Encode(joins ? "" : prefix).ids;
  start.pop_back();
  file["post_processor"] = Frame(tokens, settings, start);
  return file;
}

absl::StatusOr<Json> OfText(const v1::TextEncoding& text, const Model& model) {
  if (text.has_pretrained()) {
    return OfPretrained(text.pretrained(),
                        text.pretrained().tokenizer().vocabulary());
  }
  if (!text.has_encoder()) return OfWords(text);
  ABSL_ASSIGN_OR_RETURN(const Safetensors tensors,
                        Safetensors::Parse(model.encoder));
  const Safetensors::Tensor* const vocabulary =
      tensors.Find(absl::StrCat(kEncoderPrefix, "vocabulary"));
  return OfPretrained(text.encoder(), vocabulary ? vocabulary->bytes : "");
}

}  // namespace

absl::StatusOr<std::vector<TokenizerFile>> TokenizerFiles(const Model& model) {
  const v1::Encoding& encoding = model.info.encoding();
  std::vector<TokenizerFile> files;
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    ABSL_ASSIGN_OR_RETURN(const Json json, OfText(*text, model));
    TokenizerFile& file = files.emplace_back();
    if (!encoding.more_texts().empty() && !encoding.inputs().empty()) {
      file.input = encoding.inputs(text->input()).name();
      file.ending = "." + file.input;
      // The name comes from a file, and must not lead to another folder.
      std::ranges::replace(file.ending, '/', '_');
    }
    file.ending += ".tokenizer.json";
    file.contents =
        json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return files;
}

}  // namespace lockstep::client
