// Reads the configuration files of a text model: the sizes of its network, its
// tokenizer and its pooling.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "common/interop/huggingface/model_files.h"
#include "proto/plan.pb.h"

namespace lockstep {

// What the job asks of the model.
struct EncoderRequest {
  const v1::TextOptions& text;
  std::string_view text_key;
  // Where the job may set the pooling, and whether it does.
  std::string_view pooling_key;
  bool sets_pooling = false;
};

// Reads them as sentence-transformers would, and then applies the text's own
// length and prefix. Errors are as in ModelFiles.
absl::StatusOr<v1::Encoder> ReadEncoderSettings(ModelFiles& files,
                                                const EncoderRequest& request);

}  // namespace lockstep
