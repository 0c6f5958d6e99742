#include "common/nn/bert.h"

#include <algorithm>
#include <functional>

namespace lockstep {
namespace {

// Never shrinks, so that memory is zeroed only once.
float* Reserve(std::vector<float>& values, size_t size) {
  values.resize(std::max(values.size(), size));
  return values.data();
}

}  // namespace

absl::Span<const float> Bert::Forward(
    absl::Span<const std::vector<int>> texts) {
  const int64_t width = weights_.width;
  const int64_t inner = weights_.inner_width;
  const int head_width = width / weights_.heads;
  Embed(texts);
  const Operand x = Operand::RowMajor(x_.data(), width);
  const Operand mixed = {Reserve(mixed_, tokens_ * width),
                         {.outer_stride = head_width},
                         {.outer_stride = tokens_ * head_width,
                          .inner_size = head_width,
                          .inner_stride = 1}};
  for (const BertWeights::Layer& layer : weights_.layers) {
    Dense(x, width, layer.attention, 3 * width, wide_);
    int64_t first = 0;
    for (const std::vector<int>& text : texts) {
      Attend(first, text.size());
      first += text.size();
    }
    Dense(mixed, width, layer.attention_output, width, sum_);
    AddAndNormalize(layer.attention_norm);

    Dense(x, width, layer.inner, inner, wide_);
    device_.extra()->ApplyUnfusedActivation(
        {.activation = {UnfusedActivation::kGelu},
         .count = tokens_ * inner,
         .x = wide_.data(),
         .out = Reserve(activated_, tokens_ * inner)});
    Dense(Operand::RowMajor(activated_.data(), inner), inner, layer.output,
          width, sum_);
    AddAndNormalize(layer.output_norm);
  }
  return absl::MakeSpan(x_).first(tokens_ * width);
}

void Bert::Embed(absl::Span<const std::vector<int>> texts) {
  const int64_t width = weights_.width;
  tokens_ = 0;
  for (const std::vector<int>& text : texts) tokens_ += text.size();
  float* sum = Reserve(sum_, tokens_ * width);
  for (const std::vector<int>& text : texts) {
    for (size_t at = 0; at < text.size(); ++at) {
      const float* const token = weights_.tokens + text[at] * width;
      sum = std::transform(token, token + width,
                           weights_.positions + at * width, sum, std::plus());
    }
  }
  Normalize(weights_.norm);
}

void Bert::Dense(Operand x, int64_t inputs, const float* weights,
                 int64_t outputs, std::vector<float>& y) {
  device_.MatMul({.m = tokens_,
                  .n = outputs,
                  .k = inputs,
                  .a = x,
                  .b = Operand::RowMajor(weights, outputs),
                  .bias = weights + inputs * outputs,
                  .out = Reserve(y, tokens_ * outputs)});
}

void Bert::Attend(int64_t first_token, int64_t length) {
  const int64_t width = weights_.width;
  const int64_t head_width = width / weights_.heads;
  float* const scores = Reserve(scores_, 2 * length * length);
  float* const shares = scores + length * length;
  for (int head = 0; head < weights_.heads; ++head) {
    const auto part = [&](int index) {
      return Operand::RowMajor(
          &wide_[(3 * first_token + index) * width + head * head_width],
          3 * width);
    };
    device_.MatMul({.m = length,
                    .n = length,
                    .k = head_width,
                    .a = part(0),
                    .b = part(1).Transposed(),
                    .out = scores});
    device_.Softmax(length, length, scores, shares);
    device_.MatMul(
        {.m = length,
         .n = head_width,
         .k = length,
         .a = Operand::RowMajor(shares, length),
         .b = part(2),
         .out = &mixed_[(head * tokens_ + first_token) * head_width]});
  }
}

void Bert::AddAndNormalize(const float* norm) {
  std::transform(x_.data(), x_.data() + tokens_ * weights_.width, sum_.data(),
                 sum_.data(), std::plus());
  Normalize(norm);
}

void Bert::Normalize(const float* norm) {
  device_.extra()->Normalize({.rows = tokens_,
                              .width = weights_.width,
                              .epsilon = weights_.epsilon,
                              .parameters = norm,
                              .x = sum_.data(),
                              .statistics = Reserve(statistics_, 2 * tokens_)},
                             Reserve(x_, tokens_ * weights_.width));
}

}  // namespace lockstep
