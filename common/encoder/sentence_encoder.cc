#include "common/encoder/sentence_encoder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/base/token_row.h"
#include "common/graph/executor.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/tensors/encoder_file.h"

namespace lockstep {
namespace {

struct TokenizedText {
  std::vector<int> ids;
  float* vector;
};

// The texts of a group are run together, so that each pass over the weights
// serves several, and their values stay in the cache.
constexpr size_t kGroupTokens = 512;
constexpr size_t kGroupTexts = 32;

std::vector<absl::Span<const TokenizedText>> GroupsOf(
    absl::Span<const TokenizedText> texts) {
  std::vector<absl::Span<const TokenizedText>> groups;
  while (!texts.empty()) {
    size_t count = 1;
    for (size_t tokens = texts[0].ids.size();
         count < std::min(texts.size(), kGroupTexts); ++count) {
      tokens += texts[count].ids.size();
      if (tokens > kGroupTokens) break;
    }
    groups.push_back(texts.first(count));
    texts.remove_prefix(count);
  }
  return groups;
}

// Each thread has its own. There are many texts, so the threads split those,
// and each matrix multiplication runs on one thread.
class GroupRunner {
 public:
  GroupRunner(const SentenceEncoder& encoder, int64_t max_rows)
      : width_(encoder.width()),
        row_{encoder.length()},
        inputs_(max_rows * row_.width()),
        vectors_(max_rows * width_),
        arrays_({inputs_.data(), vectors_.data()}) {
    const EncoderGraph& network = encoder.graph();
    graph::Bindings bindings = {{{network.input, 0}}, {{network.output, 1}}};
    for (size_t i = 0; i < network.weights.size(); ++i) {
      bindings.inputs.push_back(
          {network.weights[i].value, static_cast<int>(arrays_.size())});
      // A program writes only to its outputs.
      arrays_.push_back(const_cast<float*>(encoder.weights()[i]));
    }
    program_ = Compile(*network.graph, bindings);
    const graph::Chunks chunks = {max_rows};
    workspace_ = {*device_, chunks.WorkspaceFloats(program_)};
    executor_.emplace(*device_, program_, chunks);
  }

  absl::Status Run(absl::Span<const TokenizedText> texts) {
    ABSL_RETURN_IF_ERROR(device_->Wait());
    for (size_t i = 0; i < texts.size(); ++i) {
      row_.Write(texts[i].ids, std::ssize(texts[i].ids),
                 &inputs_[i * row_.width()]);
    }
    executor_->RunRows({arrays_, workspace_.data()}, std::ssize(texts));
    for (size_t i = 0; i < texts.size(); ++i)
      std::copy_n(&vectors_[i * width_], width_, texts[i].vector);
    return absl::OkStatus();
  }

 private:
  const int64_t width_;
  const TokenRow row_;
  const std::unique_ptr<Device> device_ = NewCpuDevice(1);
  std::vector<float> inputs_;
  std::vector<float> vectors_;
  std::vector<float*> arrays_;
  graph::Program program_;
  Buffer<float> workspace_;
  std::optional<graph::Executor> executor_;
};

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
                        Tokenizer::Open(settings_.tokenizer(),
                                        vocabulary ? vocabulary->bytes : ""));

  absl::StatusOr<EncoderGraph> built =
      EncoderGraph::Build(settings_, std::ssize(tokenizer_->tokens()));
  bool valid = built.ok();
  if (valid) graph_ = *std::move(built);
  for (size_t i = 0; valid && i < graph_.weights.size(); ++i) {
    const auto& [name, value] = graph_.weights[i];
    const Safetensors::Tensor* const tensor =
        file.Find(absl::StrCat(kEncoderPrefix, name));
    valid = tensor && tensor->shape == value.shape() &&
            tensor->bytes.size() == value.count() * sizeof(float);
    if (valid)
      weights_.push_back(reinterpret_cast<const float*>(tensor->bytes.data()));
  }
  return valid ? absl::OkStatus()
               : BadInput("its tensors do not fit its description");
}

std::vector<int> SentenceEncoder::Tokens(const std::string& text) const {
  return tokenizer_->Encode(settings_.prefix() + text).ids;
}

absl::Status SentenceEncoder::Encode(absl::Span<const std::string> texts,
                                     absl::Span<float* const> vectors,
                                     const Interrupted& interrupted) {
  std::vector<TokenizedText> tokenized(texts.size());
  for (size_t i = 0; i < texts.size(); ++i)
    tokenized[i] = {Tokens(texts[i]), vectors[i]};
  const auto groups = GroupsOf(tokenized);
  size_t max_rows = 0;
  for (const auto& group : groups) max_rows = std::max(max_rows, group.size());
  std::vector<std::optional<GroupRunner>> runners(threads_);
  return ForEachInParallel(
      std::ssize(groups), threads_, interrupted,
      [&](int64_t group, int thread, const Interrupted& stop) {
        if (stop()) return absl::CancelledError();
        if (!runners[thread]) runners[thread].emplace(*this, max_rows);
        return runners[thread]->Run(groups[group]);
      });
}

}  // namespace lockstep
