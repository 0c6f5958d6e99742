#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/data/tokenizers/bert_words.h"
#include "proto/plan.pb.h"

namespace lockstep {

// BERT's tokenizer.
class WordPiece {
 public:
  // `vocabulary` has each id's token on a line, and must outlive the result.
  static absl::StatusOr<WordPiece> Create(const v1::Tokenizer& settings,
                                          std::string_view vocabulary);

  int size() const { return size_; }
  // With the first and the last token, and cut to the settings' length.
  std::vector<int> Encode(std::string_view text) const;

 private:
  void AddWord(std::string_view word, std::vector<int>& ids) const;

  v1::Tokenizer settings_;
  WordRules rules_;
  int size_ = 0;
  size_t longest_piece_ = 0;
  // The pieces that start a word, and those that go on with one, without ##.
  absl::flat_hash_map<std::string_view, int> starts_;
  absl::flat_hash_map<std::string_view, int> continuations_;
  std::vector<std::pair<std::string_view, int>> specials_;
};

}  // namespace lockstep
