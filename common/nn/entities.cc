#include "common/nn/entities.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/match.h"

namespace lockstep {

TagScheme::TagScheme(absl::Span<const std::string> names) {
  const std::string_view outside =
      std::ranges::count(names, "O") > 0 ? "O" : "0";
  // Beside other names, a lone B or S is a type of its own.
  const bool untyped = std::ranges::all_of(names, [](std::string_view name) {
    return name.size() == 1 && absl::StrContains("BIESLUO", name[0]);
  });
  std::map<std::string_view, int> places;
  for (const std::string_view name : names) {
    Tag& tag = tags_.emplace_back();
    if (name == outside) continue;
    const bool prefixed = name.size() > 2 &&
                          absl::StrContains("BIESLU", name[0]) &&
                          absl::StrContains("-_", name[1]);
    std::string_view type = name;
    if (prefixed || untyped) {
      tag.starts = absl::StrContains("BSU", name[0]);
      tag.ends = absl::StrContains("ELSU", name[0]);
      type = prefixed ? name.substr(2) : "entity";
    }
    const auto [place, is_new] = places.emplace(type, types_.size());
    if (is_new) types_.emplace_back(type);
    tag.type = place->second;
  }
}

std::vector<Entity> TagScheme::Entities(absl::Span<const int> tags) const {
  std::vector<Entity> entities;
  Tag before;
  for (int word = 0; word < std::ssize(tags); ++word) {
    const Tag& tag = tags_[tags[word]];
    if (tag.type >= 0) {
      if (tag.starts || before.ends || tag.type != before.type)
        entities.push_back({.begin = word, .type = tag.type});
      entities.back().end = word + 1;
    }
    before = tag;
  }
  return entities;
}

}  // namespace lockstep
