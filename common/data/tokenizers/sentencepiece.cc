// XLM-RoBERTa's unigram model, through the SentencePiece library.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/messages.h"
#include "common/data/tokenizers/subwords.h"
#include "common/data/tokenizers/unigram_model.h"
#include "sentencepiece_processor.h"

namespace lockstep {
namespace {

class SentencePiece final : public Subwords {
 public:
  bool Load(std::string_view model) {
    if (!UnigramModel::Parse(model).ok() ||
        !processor_.LoadFromSerializedProto(model).ok())
      return false;
    for (int id = 0; id < processor_.GetPieceSize(); ++id)
      tokens_.emplace_back(processor_.IdToPiece(id));
    return true;
  }

  const std::vector<std::string_view>& tokens() const override {
    return tokens_;
  }

  // It goes word by word, as the `tokenizers` package does. The scores of a
  // whole text would add up to where rounding decides between near ties.
  void Append(std::string_view text, size_t enough,
              std::vector<int>& ids) const override {
    std::vector<int> own;
    // SentencePiece does not know U+0085 for a space.
    for (const std::string_view line : absl::StrSplit(text, "\u0085")) {
      for (const std::string_view word : absl::StrSplit(
               line, absl::ByAnyChar(" \t\n\r"), absl::SkipEmpty())) {
        if (ids.size() >= enough) return;
        if (!processor_.Encode(word, &own).ok()) own = {processor_.unk_id()};
        SettleTies(own);
        ids.insert(ids.end(), own.begin(), own.end());
      }
    }
  }

 private:
  // "MM" + "M" scores exactly as "M" + "MM" does. SentencePiece leaves the
  // choice to rounding, and `tokenizers` puts the longer piece last.
  void SettleTies(std::vector<int>& ids) const {
    for (size_t next = 1; next < ids.size(); ++next) {
      for (size_t i = next; i > 0; --i) {
        const std::string_view a = tokens_[ids[i - 1]];
        const std::string_view b = tokens_[ids[i]];
        if (a.size() <= b.size() || !a.starts_with(b) ||
            absl::StrCat(a, b) != absl::StrCat(b, a))
          break;
        std::swap(ids[i - 1], ids[i]);
      }
    }
  }

  sentencepiece::SentencePieceProcessor processor_;
  std::vector<std::string_view> tokens_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Subwords>> NewSentencePiece(
    std::string_view model) {
  auto subwords = std::make_unique<SentencePiece>();
  if (!subwords->Load(model)) return BadInput("its tokenizer is damaged");
  return subwords;
}

}  // namespace lockstep
