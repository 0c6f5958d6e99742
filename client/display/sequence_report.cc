#include "client/display/sequence_report.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/network_ports.h"
#include "common/data/spec/texts.h"

namespace lockstep::client {
namespace {

std::string PoolingName(const v1::Encoder& encoder) {
  return absl::AsciiStrToLower(absl::StripPrefix(
      v1::TextOptions::Pooling_Name(encoder.pooling()), "POOLING_"));
}

std::string EncoderLines(const v1::Encoder& encoder) {
  return absl::StrFormat(
      "The encoder is %s, with the digest %s.\nIt reads up to %s%s, %s, and "
      "gives %s by %s pooling%s.\n",
      Printable(EncoderName(encoder)), encoder.digest(),
      Counted(encoder.tokenizer().length(), "token"),
      encoder.prefix().empty() ? ""
                               : " that start with " + Quoted(encoder.prefix()),
      encoder.tokenizer().lowercase() ? "in lower case" : "as they are cased",
      Counted(encoder.width(), "value"), PoolingName(encoder),
      encoder.normalize() ? ", scaled to length 1" : "");
}

std::string PretrainedLines(const v1::TextEncoding& text) {
  const v1::Encoder& model = text.pretrained();
  return absl::StrFormat(
      "The pretrained model is %s, with %s of width %d.\nIt reads up to %s of "
      "%s%s.\n",
      Printable(EncoderName(model)), Counted(model.layers(), "block"),
      model.width(), Counted(model.tokenizer().length(), "token"),
      text.pair().empty() ? "a text" : "a pair of texts",
      model.prefix().empty() ? "" : ", after " + Quoted(model.prefix()));
}

std::string VocabularyText(const v1::TextEncoding& text) {
  return absl::StrFormat(
      "A text is its first %s. A vocabulary of %s covers %.1f%% of those in "
      "training.\n",
      Counted(text.length(), "word"), Counted(text.vocabulary_size(), "word"),
      100 * text.coverage());
}

Json TextJson(const v1::TextEncoding& text) {
  if (text.has_encoder()) {
    return {{"columns", text.columns()},
            {"encoder", EncoderJson(text.encoder())}};
  }
  if (text.has_pretrained()) {
    return {{"columns", text.columns()},
            {"pair", text.pair()},
            {"pretrained", EncoderJson(text.pretrained())}};
  }
  return {{"columns", text.columns()},
          {"length", text.length()},
          {"words", text.vocabulary()},
          {"coverage", text.coverage()}};
}

}  // namespace

void AddKeyColumns(const v1::WindowEncoding& window, Table& table) {
  for (const std::string& column : window.group_by())
    table.push_back({column, "group", "one series for each value"});
  for (const v1::Feature& key : window.order_by()) {
    table.push_back(
        {key.column(), "order", std::string(KindOf(key).traits().ordered)});
  }
}

std::string SequenceText(const v1::JobSpec& job, const v1::Encoding& encoding) {
  std::string lines;
  for (const v1::TextEncoding* text : TextsOf(encoding)) {
    if (!encoding.inputs().empty())
      lines += Printable(encoding.inputs(text->input()).name()) + ": ";
    lines += text->has_encoder()      ? EncoderLines(text->encoder())
             : text->has_pretrained() ? PretrainedLines(*text)
                                      : VocabularyText(*text);
  }
  if (!encoding.has_window()) return lines;
  const v1::WindowOptions& window = job.data().window();
  return lines + absl::StrFormat(
                     "A window of %s predicts the next %s, and one starts "
                     "every %s.%s\n",
                     Counted(window.length(), "row"),
                     Counted(window.horizon(), "row"),
                     Counted(window.stride(), "row"),
                     window.order_by().empty()
                         ? " The file must have the oldest row first."
                         : "");
}

Json TextsJson(const v1::Encoding& encoding) {
  const std::vector<NetworkInput> inputs = NetworkInputs(encoding);
  Json texts = Json::array();
  for (const v1::TextEncoding* text : TextsOf(encoding)) {
    texts.push_back(TextJson(*text));
    texts.back()["input"] = inputs[text->input()].name;
  }
  return texts;
}

Json WindowJson(const v1::JobSpec& job) {
  if (!job.data().has_window()) return {};
  const v1::WindowOptions& window = job.data().window();
  return {{"length", window.length()},
          {"horizon", window.horizon()},
          {"stride", window.stride()},
          {"group_by", window.group_by()},
          {"order_by", window.order_by()}};
}

std::string EncoderName(const v1::Encoder& encoder) {
  return encoder.has_commit() ? encoder.name() + " at " + encoder.commit()
                              : encoder.name();
}

Json EncoderJson(const v1::Encoder& encoder) {
  return {{"name", encoder.name()},
          {"commit", encoder.has_commit() ? Json(encoder.commit()) : Json()},
          {"digest", encoder.digest()},
          {"length", encoder.tokenizer().length()},
          {"lowercase", encoder.tokenizer().lowercase()},
          {"prefix", encoder.prefix()},
          {"pooling", PoolingName(encoder)},
          {"normalize", encoder.normalize()},
          {"width", encoder.width()}};
}

}  // namespace lockstep::client
