// BERT inference, for the frozen text encoders of common/encoder. It has no
// backward pass.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/kernels/device.h"

namespace lockstep {

// A trained BERT, in the host's memory. A dense part is its kernel with the
// bias as one more row, and a norm is gamma and then beta.
struct BertWeights {
  struct Layer {
    // Queries, keys and values side by side. Queries are already scaled.
    const float* attention = nullptr;
    const float* attention_output = nullptr;
    const float* attention_norm = nullptr;
    const float* inner = nullptr;
    const float* output = nullptr;
    const float* output_norm = nullptr;
  };

  int64_t width = 0;
  int64_t inner_width = 0;
  int heads = 0;
  float epsilon = 0;
  const float* tokens = nullptr;
  const float* positions = nullptr;  // With the first token type added.
  const float* norm = nullptr;
  std::vector<Layer> layers;
};

// BERT's forward pass. Texts lie one after another without padding, and no
// text's values depend on the others. The weights, and the device, which must
// be a CPU, must outlive it.
class Bert {
 public:
  Bert(const BertWeights& weights, Device& device)
      : weights_(weights), device_(device) {}

  // Returns [all the texts' tokens, width], until the next call.
  absl::Span<const float> Forward(absl::Span<const std::vector<int>> texts);

 private:
  void Embed(absl::Span<const std::vector<int>> texts);
  void Dense(Operand x, int64_t inputs, const float* weights, int64_t outputs,
             std::vector<float>& y);
  void Attend(int64_t first_token, int64_t length);
  // x = the norm of sum_, once x has been added to that.
  void AddAndNormalize(const float* norm);
  void Normalize(const float* norm);

  const BertWeights& weights_;
  Device& device_;
  int64_t tokens_ = 0;
  std::vector<float> x_;
  std::vector<float> sum_;
  std::vector<float> wide_;
  std::vector<float> activated_;
  std::vector<float> mixed_;  // [heads, tokens, width / heads]
  std::vector<float> scores_;
  std::vector<float> statistics_;
};

}  // namespace lockstep
