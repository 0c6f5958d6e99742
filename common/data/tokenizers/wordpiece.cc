#include "common/data/tokenizers/wordpiece.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

absl::StatusOr<WordPiece> WordPiece::Create(const v1::Tokenizer& settings,
                                            std::string_view vocabulary) {
  const std::vector<std::string_view> tokens = absl::StrSplit(vocabulary, '\n');
  const auto is_token = [&](int id) {
    return id >= 0 && id < std::ssize(tokens) && !tokens[id].empty();
  };
  if (!is_token(settings.first_id()) || !is_token(settings.last_id()) ||
      !is_token(settings.unknown_id()) ||
      !std::ranges::all_of(settings.special_ids(), is_token) ||
      settings.length() < 3)
    return BadInput("its tokenizer is damaged");

  WordPiece made;
  made.settings_ = settings;
  made.rules_ = {
      settings.lowercase(),
      settings.strip_accents() ? WordRules::kStripped : WordRules::kAsWritten,
      settings.split_cjk()};
  made.size_ = tokens.size();
  for (int id = 0; id < made.size_; ++id) {
    made.starts_[tokens[id]] = id;
    if (tokens[id].starts_with("##"))
      made.continuations_[tokens[id].substr(2)] = id;
    made.longest_piece_ = std::max(made.longest_piece_, tokens[id].size());
  }
  for (const int id : settings.special_ids())
    made.specials_.emplace_back(tokens[id], id);
  std::ranges::stable_sort(
      made.specials_, std::greater(),
      [](const auto& special) { return special.first.size(); });
  return made;
}

std::vector<int> WordPiece::Encode(std::string_view text) const {
  const size_t room = settings_.length() - 1;
  std::vector<int> ids = {settings_.first_id()};
  const auto add_words = [&](std::string_view words) {
    ForEachWord(words, rules_, [&](std::string_view word) {
      AddWord(word, ids);
      return ids.size() < room;
    });
  };
  size_t begin = 0;
  for (size_t at = 0; at < text.size() && ids.size() < room;) {
    const auto special = std::ranges::find_if(specials_, [&](const auto& each) {
      return each.first[0] == text[at] &&
             text.substr(at).starts_with(each.first);
    });
    if (special == specials_.end()) {
      ++at;
      continue;
    }
    add_words(text.substr(begin, at - begin));
    ids.push_back(special->second);
    begin = at += special->first.size();
  }
  add_words(text.substr(begin));
  ids.resize(std::min(ids.size(), room));
  ids.push_back(settings_.last_id());
  return ids;
}

void WordPiece::AddWord(std::string_view word, std::vector<int>& ids) const {
  const size_t before = ids.size();
  bool known =
      std::ranges::count_if(word, StartsCharacter) <= settings_.longest_word();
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
  ids.push_back(settings_.unknown_id());
}

}  // namespace lockstep
