// The part in which the tokenizers of pretrained models differ: how a text
// without special tokens is cut into the pieces of a vocabulary.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Thread-safe.
class Subwords {
 public:
  virtual ~Subwords() = default;

  // In the order of their ids.
  virtual const std::vector<std::string_view>& tokens() const = 0;
  // It may stop once `ids` has `enough` of them.
  virtual void Append(std::string_view text, size_t enough,
                      std::vector<int>& ids) const = 0;
};

// BERT's. `vocabulary` has one token on each line.
std::unique_ptr<Subwords> NewWordPiece(const v1::Tokenizer& settings,
                                       std::string_view vocabulary);
// XLM-RoBERTa's. It is InvalidArgument unless `model` is a SentencePiece model.
absl::StatusOr<std::unique_ptr<Subwords>> NewSentencePiece(
    std::string_view model);

}  // namespace lockstep
