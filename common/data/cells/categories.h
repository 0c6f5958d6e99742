// Which spellings are one category or class.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Is equal for Oslo, OSLO and "Oslo.", and for New York with any spaces. A code
// of one or two letters, such as mA or MA, is left as it is.
std::string SpellingKey(std::string_view text);

// As a category or a series is called: its CategoryKey, except that a `typed`
// string keeps its 2.0.
std::string_view CategoryName(std::string_view text, bool typed);

// Finds a value's place among fitted categories, however its source writes it.
class CategoryIndex {
 public:
  // `version` is the encoding's.
  CategoryIndex(const v1::Categories& categories, int version);

  void Assign(std::string_view name, int place) { places_[name] = place; }

  std::optional<int> FindExactly(std::string_view text) const;
  std::optional<int> Find(std::string_view text) const;

 private:
  bool merge_spellings_;
  absl::flat_hash_map<std::string, int> places_;
};

}  // namespace lockstep
