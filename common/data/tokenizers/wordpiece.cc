// BERT's WordPiece.
#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "common/data/tokenizers/bert_words.h"
#include "common/data/tokenizers/subwords.h"
#include "common/data/tokenizers/word_spans.h"

namespace lockstep {
namespace {

class WordPiece final : public Subwords {
 public:
  WordPiece(const v1::Tokenizer& settings, std::string_view vocabulary)
      : vocabulary_(vocabulary),
        tokens_(absl::StrSplit(vocabulary_, '\n')),
        rules_{settings.lowercase(),
               settings.strip_accents() ? WordRules::kStripped
                                        : WordRules::kAsWritten,
               settings.split_cjk()},
        longest_word_(settings.longest_word()),
        unknown_id_(settings.unknown_id()) {
    for (int id = 0; id < std::ssize(tokens_); ++id) {
      starts_[tokens_[id]] = id;
      if (tokens_[id].starts_with("##"))
        continuations_[tokens_[id].substr(2)] = id;
      longest_piece_ = std::max(longest_piece_, tokens_[id].size());
    }
  }

  const std::vector<std::string_view>& tokens() const override {
    return tokens_;
  }

  void Append(std::string_view text, size_t enough,
              std::vector<int>& ids) const override {
    ForEachWord(text, rules_, [&](std::string_view word) {
      AddWord(word, ids);
      return ids.size() < enough;
    });
  }

 private:
  // Takes the longest piece each time. A word with a part that no piece matches
  // becomes one unknown token.
  void AddWord(std::string_view word, std::vector<int>& ids) const {
    const size_t before = ids.size();
    bool known = CountCharacters(word) <= longest_word_;
    while (known && !word.empty()) {
      const auto& pieces = ids.size() == before ? starts_ : continuations_;
      known = false;
      for (size_t size = std::min(word.size(), longest_piece_);
           size > 0 && !known; --size) {
        const auto piece = pieces.find(word.substr(0, size));
        if (piece == pieces.end()) continue;
        known = true;
        ids.push_back(piece->second);
        word.remove_prefix(size);
      }
    }
    if (known) return;
    ids.resize(before);
    ids.push_back(unknown_id_);
  }

  const std::string vocabulary_;
  const std::vector<std::string_view> tokens_;
  const WordRules rules_;
  const int longest_word_;
  const int unknown_id_;
  size_t longest_piece_ = 0;
  // The pieces that start a word, and those that continue one, without their
  // ##.
  absl::flat_hash_map<std::string_view, int> starts_;
  absl::flat_hash_map<std::string_view, int> continuations_;
};

}  // namespace

std::unique_ptr<Subwords> NewWordPiece(const v1::Tokenizer& settings,
                                       std::string_view vocabulary) {
  return std::make_unique<WordPiece>(settings, vocabulary);
}

}  // namespace lockstep
