#include "client/onnx/tokenizer_file.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/model/encoder_file.h"
#include "common/model/wordpiece.h"
#include "nlohmann/json.hpp"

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

// Id 0 is the padding.
Json Outline(const std::vector<std::string>& tokens, int length,
             const Json& padding) {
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
                 {"pad_id", 0},
                 {"pad_type_id", 0},
                 {"pad_token", tokens[0]}}},
               {"pre_tokenizer", {{"type", "BertPreTokenizer"}}}};
  for (size_t id = 0; id < tokens.size(); ++id)
    file["model"]["vocab"][tokens[id]] = id;
  return file;
}

Json OfWords(const v1::TextEncoding& text) {
  // No word has a bracket in it.
  std::vector<std::string> tokens = {"[PAD]", "[UNK]"};
  tokens.insert(tokens.end(), text.vocabulary().begin(),
                text.vocabulary().end());
  Json file = Outline(tokens, text.length(), {{"Fixed", text.length()}});
  file["model"].update({{"type", "WordLevel"}, {"unk_token", tokens[1]}});
  file["normalizer"] = {{"type", "Sequence"},
                        {"normalizers",
                         {BertNormalizer(true, false, false),
                          {{"type", "NFC"}},
                          {{"type", "Lowercase"}}}}};
  // See IsUnspaced in common/data/words.cc.
  const Json letters = {
      {"type", "Split"},
      {"behavior", "Isolated"},
      {"invert", false},
      {"pattern",
       {{"Regex",
         R"([\x{E00}-\x{EFF}\x{1000}-\x{109F}\x{1780}-\x{17FF}\x{3040}-\x{30FF}\x{FF66}-\x{FF9F}&&\P{M}]\p{M}*)"}}}};
  file["pre_tokenizer"] = {{"type", "Sequence"},
                           {"pretokenizers", {file["pre_tokenizer"], letters}}};
  return file;
}

// Puts these ids round a text's own.
Json Frame(const std::vector<std::string>& tokens,
           const std::vector<int>& before, int after) {
  Json frame = {{"type", "TemplateProcessing"}};
  const auto add = [&](const std::string& name, const std::vector<int>& ids) {
    Json& special =
        frame["special_tokens"][name] = {{"id", name}, {"ids", ids}};
    for (const int id : ids) special["tokens"].push_back(tokens[id]);
    frame["single"].push_back(
        {{"SpecialToken", {{"id", name}, {"type_id", 0}}}});
  };
  add("start", before);
  frame["single"].push_back({{"Sequence", {{"id", "A"}, {"type_id", 0}}}});
  add("end", {after});
  frame["pair"] = frame["single"];
  frame["pair"].insert(frame["pair"].end() - 1,
                       Json{{"Sequence", {{"id", "B"}, {"type_id", 0}}}});
  return frame;
}

absl::StatusOr<Json> OfEncoder(const v1::Encoder& encoder,
                               std::string_view bytes) {
  const v1::Tokenizer& settings = encoder.tokenizer();
  ABSL_ASSIGN_OR_RETURN(const Safetensors tensors, Safetensors::Parse(bytes));
  const Safetensors::Tensor* const vocabulary =
      tensors.Find(absl::StrCat(kEncoderPrefix, "vocabulary"));
  const std::string_view lines = vocabulary ? vocabulary->bytes : "";
  ABSL_ASSIGN_OR_RETURN(const WordPiece own,
                        WordPiece::Create(settings, lines));
  const std::vector<std::string> tokens = absl::StrSplit(lines, '\n');

  Json file = Outline(tokens, settings.length(), "BatchLongest");
  file["model"].update({{"type", "WordPiece"},
                        {"unk_token", tokens[settings.unknown_id()]},
                        {"continuing_subword_prefix", "##"},
                        {"max_input_chars_per_word", settings.longest_word()}});
  file["normalizer"] = BertNormalizer(
      settings.split_cjk(), settings.strip_accents(), settings.lowercase());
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
                     !absl::ascii_ispunct(prefix.back());
  if (joins) {
    file["normalizer"] = {
        {"type", "Sequence"},
        {"normalizers",
         {{{"type", "Prepend"}, {"prepend", prefix}}, file["normalizer"]}}};
  }
  std::vector<int> start = own.Encode(joins ? "" : prefix);
  start.pop_back();
  file["post_processor"] = Frame(tokens, start, settings.last_id());
  return file;
}

}  // namespace

absl::StatusOr<std::string> TokenizerFile(const Model& model) {
  const v1::TextEncoding& text = model.info.encoding().text();
  ABSL_ASSIGN_OR_RETURN(const Json file,
                        text.has_encoder()
                            ? OfEncoder(text.encoder(), model.encoder)
                            : OfWords(text));
  return file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace lockstep::client
