#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/features/texts.h"
#include "common/data/tokenizers/wordpiece.h"
#include "common/nn/bert.h"

namespace lockstep {

// A pretrained encoder: from a text to one vector.
class SentenceEncoder final : public TextVectors {
 public:
  // InvalidArgument if `file` is not the one that `settings` describe.
  static absl::StatusOr<std::unique_ptr<SentenceEncoder>> Create(
      const v1::Encoder& settings, std::string file, int threads);

  std::vector<int> Tokens(const std::string& text) const;
  absl::Status Encode(absl::Span<const std::string> texts,
                      absl::Span<float* const> vectors,
                      const Interrupted& interrupted) override;

  const BertWeights& weights() const { return weights_; }
  int64_t vocabulary_size() const { return tokenizer_.size(); }

 private:
  SentenceEncoder(v1::Encoder settings, std::string file, int threads)
      : settings_(std::move(settings)),
        file_(std::move(file)),
        threads_(threads) {}

  absl::Status Open();
  void Pool(absl::Span<const float> tokens, absl::Span<float> vector) const;

  const v1::Encoder settings_;
  const std::string file_;
  const int threads_;
  WordPiece tokenizer_;
  BertWeights weights_;
};

}  // namespace lockstep
