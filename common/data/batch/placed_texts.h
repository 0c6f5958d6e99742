#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The first few different things that a column's cells have, such as units or
// time zones, each with the first cell that has it.
class PlacedTexts {
 public:
  struct Entry {
    std::string name;
    std::string place;
  };

  // Calls `place` only for a new name.
  template <typename Place>
  void Note(std::string_view name, const Place& place) {
    if (entries_.size() < kMost &&
        std::ranges::count(entries_, name, &Entry::name) == 0)
      entries_.push_back({std::string(name), place()});
  }
  void Note(const PlacedTexts& later) {
    for (const Entry& each : later.entries_)
      Note(each.name, [&] { return each.place; });
  }

  // These two take a list of v1::PlacedText.
  template <typename List>
  void Merge(const List& later) {
    for (const auto& each : later)
      Note(each.name(), [&] { return each.place(); });
  }
  template <typename List>
  void Save(List& list) const {
    list.Clear();
    for (const Entry& entry : entries_) {
      auto& saved = *list.Add();
      saved.set_name(entry.name);
      saved.set_place(entry.place);
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static constexpr size_t kMost = 3;

  std::vector<Entry> entries_;
};

}  // namespace lockstep
