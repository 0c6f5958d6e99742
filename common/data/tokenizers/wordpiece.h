// BERT's tokenizer, for the pretrained encoders in common/encoder. It must give
// the same ids as Hugging Face's `tokenizers` package.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/data/tokenizers/bert_words.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Thread-safe.
class WordPiece {
 public:
  // `vocabulary` has one token on each line, in the order of their ids, and
  // must outlive the result. Settings that do not fit it are InvalidArgument.
  static absl::StatusOr<WordPiece> Create(const v1::Tokenizer& settings,
                                          std::string_view vocabulary);

  int size() const { return size_; }
  // The ids of a text between the first and the last token, such as [CLS] and
  // [SEP]. It is cut so that there are at most `settings.length()` in all.
  std::vector<int> Encode(std::string_view text) const;

 private:
  // Takes the longest piece each time. A word with a part that no piece matches
  // becomes one unknown token.
  void AddWord(std::string_view word, std::vector<int>& ids) const;

  v1::Tokenizer settings_;
  WordRules rules_;
  int size_ = 0;
  size_t longest_piece_ = 0;
  // The pieces that start a word, and those that continue one, without their
  // ##.
  absl::flat_hash_map<std::string_view, int> starts_;
  absl::flat_hash_map<std::string_view, int> continuations_;
  // Tokens such as [MASK], which are never split. The longest come first.
  std::vector<std::pair<std::string_view, int>> specials_;
};

}  // namespace lockstep
