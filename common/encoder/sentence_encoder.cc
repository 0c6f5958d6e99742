#include "common/encoder/sentence_encoder.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/tensors/encoder_file.h"

namespace lockstep {
namespace {

// Texts are run in groups of up to this many tokens, so that each pass over the
// weights serves several.
constexpr int64_t kGroupTokens = 384;

// Each thread has its own. There are many texts, so the threads split those,
// and each matrix multiplication runs on one thread.
struct Runner {
  explicit Runner(const BertWeights& weights) : bert(weights, *device) {}

  const std::unique_ptr<Device> device = NewCpuDevice(1);
  Bert bert;
};

// Returns the index at which each group starts, followed by the number of
// texts.
std::vector<size_t> Group(const std::vector<std::vector<int>>& texts) {
  std::vector<size_t> bounds;
  int64_t tokens = kGroupTokens;
  for (size_t i = 0; i < texts.size(); ++i) {
    tokens += texts[i].size();
    if (tokens <= kGroupTokens) continue;
    bounds.push_back(i);
    tokens = texts[i].size();
  }
  bounds.push_back(texts.size());
  return bounds;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SentenceEncoder>> SentenceEncoder::Create(
    const v1::Encoder& settings, std::string file, int threads) {
  auto encoder =
      absl::WrapUnique(new SentenceEncoder(settings, std::move(file), threads));
  if (const absl::Status opened = encoder->Open(); !opened.ok()) {
    return BadInput("cannot use the encoder %s: %s", Printable(settings.name()),
                    opened.message());
  }
  return encoder;
}

absl::Status SentenceEncoder::Open() {
  if (Digest(file_) != settings_.digest())
    return BadInput("its stored copy is damaged; submit the job again");
  ABSL_ASSIGN_OR_RETURN(const Safetensors file, Safetensors::Parse(file_));
  const Safetensors::Tensor* const vocabulary =
      file.Find(absl::StrCat(kEncoderPrefix, "vocabulary"));
  ABSL_ASSIGN_OR_RETURN(tokenizer_,
                        WordPiece::Create(settings_.tokenizer(),
                                          vocabulary ? vocabulary->bytes : ""));

  const int64_t width = settings_.width();
  const int64_t inner = settings_.inner_width();
  bool valid = settings_.heads() > 0 && width > 0 && inner > 0 &&
               width % settings_.heads() == 0;
  const auto find = [&](const std::string& name,
                        const Shape& shape) -> const float* {
    const Safetensors::Tensor* const tensor =
        file.Find(absl::StrCat(kEncoderPrefix, name));
    valid = valid && tensor && tensor->shape == shape &&
            tensor->bytes.size() == ElementCount(shape) * sizeof(float);
    return valid ? reinterpret_cast<const float*>(tensor->bytes.data())
                 : nullptr;
  };
  weights_ = {
      .width = width,
      .inner_width = inner,
      .heads = settings_.heads(),
      .epsilon = settings_.epsilon(),
      .tokens = find("tokens", {tokenizer_.size(), width}),
      .positions = find("positions", {settings_.tokenizer().length(), width}),
      .norm = find("norm", {2, width})};
  for (int i = 0; valid && i < settings_.layers(); ++i) {
    const std::string layer = absl::StrFormat("layer_%d/", i);
    weights_.layers.push_back(
        {find(layer + "attention", {width + 1, 3 * width}),
         find(layer + "attention_output", {width + 1, width}),
         find(layer + "attention_norm", {2, width}),
         find(layer + "inner", {width + 1, inner}),
         find(layer + "output", {inner + 1, width}),
         find(layer + "output_norm", {2, width})});
  }
  return valid ? absl::OkStatus()
               : BadInput("its tensors do not fit its description");
}

std::vector<int> SentenceEncoder::Tokens(const std::string& text) const {
  return tokenizer_.Encode(settings_.prefix() + text);
}

absl::Status SentenceEncoder::Encode(absl::Span<const std::string> texts,
                                     absl::Span<float* const> vectors,
                                     const Interrupted& interrupted) {
  std::vector<std::vector<int>> ids(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) ids[i] = Tokens(texts[i]);
  const std::vector<size_t> bounds = Group(ids);
  std::vector<std::optional<Runner>> runners(threads_);
  return ForEachInParallel(
      bounds.size() - 1, threads_, interrupted,
      [&](int64_t group, int thread, const Interrupted& stop) {
        if (stop()) return absl::CancelledError();
        if (!runners[thread]) runners[thread].emplace(weights_);
        absl::Span<const float> tokens =
            runners[thread]->bert.Forward(absl::MakeSpan(ids).subspan(
                bounds[group], bounds[group + 1] - bounds[group]));
        for (size_t i = bounds[group]; i < bounds[group + 1]; ++i) {
          Pool(tokens.first(ids[i].size() * weights_.width),
               absl::MakeSpan(vectors[i], weights_.width));
          tokens.remove_prefix(ids[i].size() * weights_.width);
        }
        return absl::OkStatus();
      });
}

void SentenceEncoder::Pool(absl::Span<const float> tokens,
                           absl::Span<float> vector) const {
  const size_t width = vector.size();
  size_t count = tokens.size() / width;
  bool largest = false;
  switch (settings_.pooling()) {
    case v1::TextOptions::POOLING_MEAN:
      break;
    case v1::TextOptions::POOLING_CLS:
      count = 1;
      break;
    case v1::TextOptions::POOLING_MAX:
      largest = true;
      break;
  }
  std::ranges::copy(tokens.first(width), vector.begin());
  for (size_t at = width; at < count * width; at += width) {
    for (size_t j = 0; j < width; ++j) {
      vector[j] = largest ? std::max(vector[j], tokens[at + j])
                          : vector[j] + tokens[at + j];
    }
  }
  double divisor = largest ? 1 : count;
  if (settings_.normalize()) {
    double squares = 0;
    for (const double value : vector) squares += value * value;
    divisor = std::max(std::sqrt(squares), 1e-12);
  }
  for (float& value : vector) value = static_cast<float>(value / divisor);
}

}  // namespace lockstep
