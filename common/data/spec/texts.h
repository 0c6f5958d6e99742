// Finds the texts of a job or an encoding, whether there is one under data.text
// or several under data.inputs. All those with a pretrained encoder have the
// same one.
#pragma once

#include <string>
#include <vector>

#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// In the order of their inputs.
std::vector<const v1::TextEncoding*> TextsOf(const v1::Encoding& encoding);
std::vector<v1::TextEncoding*> MutableTextsOf(v1::Encoding& encoding);
std::vector<v1::TextOptions*> MutableTextsOf(v1::DataSpec& data);

// The columns of a v1::TextOptions or a v1::TextEncoding, those of its `pair`
// last.
template <typename Text>
std::vector<std::string> ColumnsOfText(const Text& text) {
  std::vector<std::string> columns(text.columns().begin(),
                                   text.columns().end());
  columns.insert(columns.end(), text.pair().begin(), text.pair().end());
  return columns;
}

// These two return null if no text has an encoder.
const v1::Encoder* EncoderOf(const v1::Encoding& encoding);
const v1::TextOptions* TextWithEncoder(const v1::DataSpec& data);

}  // namespace lockstep
