// Runs a pretrained, frozen text model, to turn each text into one vector that
// the job's own network takes as its input. Prediction uses it directly, and
// workers use it through vector_cache.h.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/columns/text_vectors.h"
#include "common/data/tokenizers/tokenizer.h"
#include "common/encoder/encoder_graph.h"

namespace lockstep {

// Thread-safe. A text's vector does not depend on the number of threads, or on
// the texts that are encoded with it.
class SentenceEncoder final : public TextVectors {
 public:
  // `file` holds the weights and the vocabulary. It is InvalidArgument if that
  // is not the file that `settings` describe.
  static absl::StatusOr<std::unique_ptr<SentenceEncoder>> Create(
      const v1::Encoder& settings, std::string file, int threads);

  // The ids that the encoder reads for a text, with the settings' prefix.
  std::vector<int> Tokens(const std::string& text) const;
  absl::Status Encode(absl::Span<const std::string> texts,
                      absl::Span<float* const> vectors,
                      const Interrupted& interrupted) override;

  int64_t width() const { return settings_.width(); }
  int64_t length() const { return settings_.tokenizer().length(); }
  const EncoderGraph& graph() const { return graph_; }
  // The values of each of that graph's weights.
  const std::vector<const float*>& weights() const { return weights_; }

 private:
  SentenceEncoder(v1::Encoder settings, std::string file, int threads)
      : settings_(std::move(settings)),
        file_(std::move(file)),
        threads_(threads) {}

  absl::Status Open();

  const v1::Encoder settings_;
  const std::string file_;
  const int threads_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  EncoderGraph graph_;
  std::vector<const float*> weights_;  // They point into `file_`.
};

}  // namespace lockstep
