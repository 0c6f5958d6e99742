#include "common/encoder/sentence_encoder.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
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

// Cuts texts, the longest first, into groups that are run together, so that
// each pass over the weights serves several. A group is padded to its first
// text.
std::vector<absl::Span<const TokenizedText>> GroupByLength(
    absl::Span<const TokenizedText> texts) {
  constexpr size_t kGroupTokens = 384;
  // This many tokens cost about as much as another pass over the weights.
  constexpr size_t kMostPadding = 24;
  std::vector<absl::Span<const TokenizedText>> groups;
  while (!texts.empty()) {
    const size_t length = texts[0].ids.size();
    size_t count = 1;
    for (size_t padding = 0;
         count < texts.size() && (count + 1) * length <= kGroupTokens;
         ++count) {
      padding += length - texts[count].ids.size();
      if (padding > kMostPadding) break;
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
  absl::Status Run(const SentenceEncoder& encoder,
                   absl::Span<const TokenizedText> texts) {
    const int64_t rows = std::ssize(texts);
    const int64_t length = std::ssize(texts[0].ids);
    ABSL_ASSIGN_OR_RETURN(const EncoderGraph bert, encoder.GraphFor(length));
    std::vector<float> ids(rows * length);
    std::vector<float> positions(ids.size());
    std::vector<float> mask(ids.size());
    for (int64_t row = 0; row < rows; ++row) {
      const std::vector<int>& own = texts[row].ids;
      std::ranges::copy(own, &ids[row * length]);
      std::iota(&positions[row * length], &positions[row * length] + length, 0);
      std::fill_n(&mask[row * length], own.size(), 1.0F);
    }
    std::vector<float> vectors(rows * encoder.width());

    graph::Bindings bindings = {
        {{bert.ids, 0}, {bert.positions, 1}, {bert.mask, 2}},
        {{bert.output, 3}}};
    std::vector<float*> arrays = {ids.data(), positions.data(), mask.data(),
                                  vectors.data()};
    for (size_t i = 0; i < bert.weights.size(); ++i) {
      bindings.inputs.push_back(
          {bert.weights[i].value, static_cast<int>(arrays.size())});
      // A program writes only to its outputs.
      arrays.push_back(const_cast<float*>(encoder.weights()[i]));
    }
    const graph::Program program = Compile(*bert.graph, bindings);
    const graph::Chunks chunks = {rows};
    if (const int64_t floats = chunks.WorkspaceFloats(program);
        floats > workspace_floats_) {
      workspace_ = {};
      workspace_ = {*device_, workspace_floats_ = floats};
      ABSL_RETURN_IF_ERROR(device_->Wait());
    }
    graph::Executor(*device_, program, chunks)
        .RunRows({arrays, workspace_.data()}, rows);
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(&vectors[row * encoder.width()], encoder.width(),
                  texts[row].vector);
    }
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Device> device_ = NewCpuDevice(1);
  Buffer<float> workspace_;
  int64_t workspace_floats_ = 0;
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
                        WordPiece::Create(settings_.tokenizer(),
                                          vocabulary ? vocabulary->bytes : ""));

  const absl::StatusOr<EncoderGraph> bert = GraphFor(/*length=*/2);
  bool valid = bert.ok();
  for (size_t i = 0; valid && i < bert->weights.size(); ++i) {
    const auto& [name, value] = bert->weights[i];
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
  return tokenizer_.Encode(settings_.prefix() + text);
}

absl::Status SentenceEncoder::Encode(absl::Span<const std::string> texts,
                                     absl::Span<float* const> vectors,
                                     const Interrupted& interrupted) {
  std::vector<TokenizedText> sorted(texts.size());
  for (size_t i = 0; i < texts.size(); ++i)
    sorted[i] = {Tokens(texts[i]), vectors[i]};
  std::ranges::sort(sorted, std::greater(),
                    [](const TokenizedText& text) { return text.ids.size(); });
  const auto groups = GroupByLength(sorted);
  std::vector<std::optional<GroupRunner>> runners(threads_);
  return ForEachInParallel(
      std::ssize(groups), threads_, interrupted,
      [&](int64_t group, int thread, const Interrupted& stop) {
        if (stop()) return absl::CancelledError();
        if (!runners[thread]) runners[thread].emplace();
        return runners[thread]->Run(*this, groups[group]);
      });
}

}  // namespace lockstep
