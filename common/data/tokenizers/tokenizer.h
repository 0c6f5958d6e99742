// The tokenizer of a pretrained text model. It must give the same ids as
// Hugging Face's `tokenizers` package.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/tokenizers/subwords.h"

namespace lockstep {

// What a model reads of a text, or of a pair of texts.
struct Tokens {
  std::vector<int> ids;
  // How many at the start are of the first token type.
  int64_t first_type = 0;
};

// Thread-safe.
class Tokenizer {
 public:
  // A large vocabulary is slow to load, so callers with the same arguments
  // share one. Settings that do not fit the vocabulary are InvalidArgument.
  static absl::StatusOr<std::shared_ptr<const Tokenizer>> Open(
      const v1::Tokenizer& settings, std::string_view vocabulary);

  // In the order of their ids.
  const std::vector<std::string_view>& tokens() const {
    return subwords_->tokens();
  }

  // Appends the ids of some text, without the first and the last token. It may
  // stop once `ids` has `enough` of them.
  void Append(std::string_view text, size_t enough,
              std::vector<int>& ids) const;

  // The ids of a text between the first and the last token, such as [CLS] and
  // [SEP]. It is cut so that there are at most `settings.length()` in all.
  Tokens Encode(std::string_view text) const;
  // The same for a pair. The longer of the two is cut first.
  Tokens Encode(std::string_view first, std::string_view second) const;

 private:
  Tokenizer(v1::Tokenizer settings, std::unique_ptr<Subwords> subwords);

  const v1::Tokenizer settings_;
  const std::unique_ptr<Subwords> subwords_;
  // Tokens such as [MASK], which are never split. The longest come first.
  std::vector<std::pair<std::string_view, int>> specials_;
};

// The fewest tokens that leave room for one of each text of a pair.
inline int ShortestPair(const v1::Tokenizer& settings) {
  return 4 + settings.separators();
}

}  // namespace lockstep
