#include "common/data/spec/texts.h"

namespace lockstep {

std::vector<const v1::TextEncoding*> TextsOf(const v1::Encoding& encoding) {
  if (!encoding.has_text()) return {};
  std::vector texts = {&encoding.text()};
  texts.insert(texts.end(), encoding.more_texts().pointer_begin(),
               encoding.more_texts().pointer_end());
  return texts;
}

std::vector<v1::TextEncoding*> MutableTextsOf(v1::Encoding& encoding) {
  if (!encoding.has_text()) return {};
  std::vector texts = {encoding.mutable_text()};
  texts.insert(texts.end(), encoding.mutable_more_texts()->pointer_begin(),
               encoding.mutable_more_texts()->pointer_end());
  return texts;
}

std::vector<v1::TextOptions*> MutableTextsOf(v1::DataSpec& data) {
  std::vector<v1::TextOptions*> texts;
  if (data.has_text()) texts.push_back(data.mutable_text());
  for (v1::InputSpec& input : *data.mutable_inputs()) {
    if (input.has_text()) texts.push_back(input.mutable_text());
  }
  return texts;
}

const v1::Encoder* EncoderOf(const v1::Encoding& encoding) {
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    if (text->has_encoder()) return &text->encoder();
  }
  return nullptr;
}

const v1::TextOptions* TextWithEncoder(const v1::DataSpec& data) {
  if (data.text().has_encoder()) return &data.text();
  for (const v1::InputSpec& input : data.inputs()) {
    if (input.text().has_encoder()) return &input.text();
  }
  return nullptr;
}

}  // namespace lockstep
