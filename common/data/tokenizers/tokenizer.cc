#include "common/data/tokenizers/tokenizer.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

absl::StatusOr<std::unique_ptr<Subwords>> LoadSubwords(
    const v1::Tokenizer& settings, std::string_view vocabulary) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Subwords> subwords,
                        settings.kind() == v1::Tokenizer::KIND_SENTENCEPIECE
                            ? NewSentencePiece(vocabulary)
                            : NewWordPiece(settings, vocabulary));
  const std::vector<std::string_view>& tokens = subwords->tokens();
  const auto is_token = [&](int id) {
    return id >= 0 && id < std::ssize(tokens) && !tokens[id].empty();
  };
  if (!is_token(settings.first_id()) || !is_token(settings.last_id()) ||
      !is_token(settings.unknown_id()) ||
      (settings.has_padding_id() && !is_token(settings.padding_id())) ||
      !std::ranges::all_of(settings.special_ids(), is_token) ||
      settings.length() < 3 || settings.separators() < 1 ||
      settings.separators() > 2)
    return BadInput("its tokenizer is damaged");
  return subwords;
}

// Shortens two texts to `room` tokens in all.
void CutLongerFirst(std::vector<int>& first, std::vector<int>& second,
                    size_t room) {
  const bool first_is_longer = first.size() > second.size();
  std::vector<int>& shorter = first_is_longer ? second : first;
  std::vector<int>& longer = first_is_longer ? first : second;
  shorter.resize(std::min(shorter.size(), room / 2));
  longer.resize(std::min(longer.size(), room - shorter.size()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Tokenizer>> Tokenizer::Open(
    const v1::Tokenizer& settings, std::string_view vocabulary) {
  static std::mutex mutex;
  static absl::NoDestructor<
      std::map<std::string, std::weak_ptr<const Tokenizer>>>
      in_use;
  v1::Tokenizer own = settings;
  own.clear_vocabulary();
  const std::string key = Digest(vocabulary) + own.SerializeAsString();
  const std::lock_guard lock(mutex);
  std::erase_if(*in_use,
                [](const auto& each) { return each.second.expired(); });
  if (auto known = (*in_use)[key].lock()) return known;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Subwords> subwords,
                        LoadSubwords(own, vocabulary));
  std::shared_ptr<const Tokenizer> made(
      new Tokenizer(std::move(own), std::move(subwords)));
  (*in_use)[key] = made;
  return made;
}

Tokenizer::Tokenizer(v1::Tokenizer settings, std::unique_ptr<Subwords> subwords)
    : settings_(std::move(settings)), subwords_(std::move(subwords)) {
  for (const int id : settings_.special_ids())
    specials_.emplace_back(tokens()[id], id);
  std::ranges::stable_sort(specials_, std::greater(), [](const auto& special) {
    return special.first.size();
  });
}

void Tokenizer::Append(std::string_view text, size_t enough,
                       std::vector<int>& ids) const {
  size_t begin = 0;
  for (size_t at = 0; at < text.size() && ids.size() < enough;) {
    const auto special = std::ranges::find_if(specials_, [&](const auto& each) {
      return each.first[0] == text[at] &&
             text.substr(at).starts_with(each.first);
    });
    if (special == specials_.end()) {
      ++at;
      continue;
    }
    subwords_->Append(text.substr(begin, at - begin), enough, ids);
    ids.push_back(special->second);
    begin = at += special->first.size();
  }
  subwords_->Append(text.substr(begin), enough, ids);
}

Tokens Tokenizer::Encode(std::string_view text) const {
  const size_t room = settings_.length() - 1;
  std::vector<int> ids = {settings_.first_id()};
  Append(text, room, ids);
  ids.resize(std::min(ids.size(), room));
  ids.push_back(settings_.last_id());
  const int64_t count = std::ssize(ids);
  return {std::move(ids), count};
}

Tokens Tokenizer::Encode(std::string_view first,
                         std::string_view second) const {
  std::vector<int> first_ids;
  std::vector<int> second_ids;
  Append(first, SIZE_MAX, first_ids);
  // One token more than the other has is enough to show which is longer.
  Append(second, std::max<size_t>(first_ids.size(), settings_.length()) + 1,
         second_ids);
  CutLongerFirst(first_ids, second_ids,
                 std::max(settings_.length() - 2 - settings_.separators(), 0));
  Tokens tokens = {{settings_.first_id()}};
  std::vector<int>& ids = tokens.ids;
  ids.insert(ids.end(), first_ids.begin(), first_ids.end());
  ids.insert(ids.end(), settings_.separators(), settings_.last_id());
  tokens.first_type = std::ssize(ids);
  ids.insert(ids.end(), second_ids.begin(), second_ids.end());
  ids.push_back(settings_.last_id());
  if (!settings_.types_pairs()) tokens.first_type = std::ssize(ids);
  return tokens;
}

}  // namespace lockstep
