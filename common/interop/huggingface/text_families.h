// The families of text models, as a table of what their files call things.
// common/pretrained/transformer.h is the network that they share.
#pragma once

#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/interop/huggingface/tensor_map.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct TextFamily {
  v1::Encoder::Family family;
  std::string_view model_type;
  std::string_view class_stem;  // As in BertForTokenClassification.

  // In config.json. A key that the family lacks is empty.
  struct Keys {
    const char* width;
    const char* layers;
    const char* heads;
    const char* inner_width;
    const char* activation;
    const char* dropout;
    const char* attention_dropout;
    const char* epsilon;
    const char* token_types;
  } keys;
  // Whether positions count on from the padding's id, and not from 0.
  bool counts_from_padding;

  // Of modules. A model with a head has `prefix` before all but those of the
  // head, and a block's modules come after `blocks` and its number.
  struct Names {
    std::string_view prefix;
    std::string_view blocks;
    std::string_view query;
    std::string_view key;
    std::string_view value;
    std::string_view attention_output;
    std::string_view attention_norm;
    std::string_view inner;
    std::string_view output;
    std::string_view output_norm;
    // The two dense layers with which it classifies a whole text.
    std::string_view pooler;
    std::string_view classifier;
  } names;
  bool pooler_is_in_head;
};

absl::Span<const TextFamily> TextFamilies();
const TextFamily& FamilyOf(const v1::Encoder& model);

// All the network's tensors but the pooler's, with PyTorch's names after
// `prefix`.
std::vector<MappedTensor> TensorsOf(const v1::Encoder& model,
                                    std::string_view prefix = "");

// The kernel and the bias of a dense layer, or of several side by side.
std::vector<MappedTensor> DenseTensors(const std::string& name,
                                       const std::vector<std::string>& modules,
                                       int64_t inputs, int64_t outputs);

}  // namespace lockstep
