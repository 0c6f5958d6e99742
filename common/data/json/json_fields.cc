#include "common/data/json/json_fields.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/cells/cell.h"
#include "common/data/paths/limits.h"
#include "common/data/reader/column_names.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

// Counts the keys, at any depth, by the name that each has as a column.
void CountNames(const v1::JsonField& object, const std::string& prefix,
                absl::flat_hash_map<std::string, int>& counts) {
  for (const v1::JsonField& field : object.fields()) {
    const std::string name = absl::StrCat(prefix, Trim(field.name()));
    ++counts[name];
    if (!field.fields().empty()) CountNames(field, name + ".", counts);
  }
}

}  // namespace

// Follows the parser's events through a tree of the places that it has seen.
class JsonSurvey::Walker final : public nlohmann::json::json_sax_t {
 public:
  struct Place {
    std::string name;
    uint32_t kinds = 0;
    std::vector<Place*> fields;
    absl::flat_hash_map<std::string_view, Place*> by_name;
    Place* item = nullptr;
    // The field of its latest object that came last so far.
    Place* latest = nullptr;
  };

  Place& root() { return places_.front(); }

  absl::Status Parse(std::string_view text) {
    open_.clear();
    next_ = &root();
    return nlohmann::json::sax_parse(text, this) ? absl::OkStatus() : error_;
  }

  absl::Status Merge(const v1::JsonField& field, Place& place) {
    place.kinds |= field.kinds();
    place.latest = nullptr;
    for (const v1::JsonField& inner : field.fields()) {
      Place* const own = FieldOf(place, inner.name());
      if (!own) return error_;
      ABSL_RETURN_IF_ERROR(Merge(inner, *own));
    }
    return field.has_item() ? Merge(field.item(), ItemOf(place))
                            : absl::OkStatus();
  }

  static void Describe(const Place& place, v1::JsonField& field) {
    field.set_kinds(place.kinds);
    for (const Place* const inner : place.fields) {
      v1::JsonField& own = *field.add_fields();
      own.set_name(inner->name);
      Describe(*inner, own);
    }
    if (place.item) Describe(*place.item, *field.mutable_item());
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return Note(kJsonBoolean); }
  bool number_integer(int64_t value) override {
    return Note(value < -kExact || value > kExact ? kJsonLargeInteger
                                                  : kJsonInteger);
  }
  bool number_unsigned(uint64_t value) override {
    return value > INT64_MAX ? Note(kJsonHugeInteger) : number_integer(value);
  }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return Note(kJsonFraction);
  }
  bool string(std::string& /*value*/) override { return Note(kJsonString); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(size_t /*size*/) override {
    next_->latest = nullptr;
    return Open(kJsonObject);
  }
  bool key(std::string& name) override {
    return (next_ = FieldOf(*open_.back(), name)) != nullptr;
  }
  bool start_array(size_t /*size*/) override {
    if (!Open(kJsonList)) return false;
    next_ = &ItemOf(*next_);
    return true;
  }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // The library's message starts with its own code and place.
    std::string_view cause = error.what();
    for (const std::string_view mark : {"] ", " - "}) {
      if (const size_t at = cause.find(mark); at != std::string_view::npos)
        cause.remove_prefix(at + mark.size());
    }
    error_ = BadInput("is not JSON at byte %d: %s", position,
                      Printable(cause.substr(0, cause.find("; "))));
    return false;
  }

 private:
  static constexpr int64_t kExact = int64_t{1} << 53;

  bool Note(JsonKind kind) {
    next_->kinds |= kind;
    return true;
  }
  bool Open(JsonKind kind) {
    open_.push_back(next_);
    if (std::ssize(open_) <= kMaxJsonDepth) return Note(kind);
    error_ = BadInput("is nested deeper than the limit of %d", kMaxJsonDepth);
    return false;
  }
  // Within a list, the next value is at the same place as the one that ends.
  bool Close() {
    next_ = open_.back();
    open_.pop_back();
    return true;
  }

  Place& ItemOf(Place& list) {
    if (!list.item) list.item = &places_.emplace_back();
    return *list.item;
  }
  // Null past the limit. A new key goes after the one that it follows here, so
  // that the order is the writer's even if the first rows lack some keys.
  Place* FieldOf(Place& object, std::string_view name) {
    if (const auto known = object.by_name.find(name);
        known != object.by_name.end())
      return object.latest = known->second;
    if (++keys_ > kMaxColumns) {
      error_ = BadInput("brings the different keys over the limit of %s",
                        Grouped(kMaxColumns));
      return nullptr;
    }
    Place& added = places_.emplace_back(std::string(name));
    const auto before =
        std::find(object.fields.rbegin(), object.fields.rend(), object.latest);
    object.fields.insert(before.base(), &added);
    return object.latest = object.by_name[added.name] = &added;
  }

  // A deque never moves its elements.
  std::deque<Place> places_{1};
  int keys_ = 0;
  std::vector<Place*> open_;
  Place* next_ = nullptr;
  absl::Status error_;
};

std::string_view WithoutPythonWords(std::string_view text,
                                    std::string& scratch) {
  if (!absl::StrContains(text, "NaN") && !absl::StrContains(text, "Infinity"))
    return text;
  scratch.clear();
  for (bool quoted = false; !text.empty();) {
    if (!quoted && absl::ConsumePrefix(&text, "NaN")) {
      scratch += "null";
    } else if (!quoted && absl::ConsumePrefix(&text, "Infinity")) {
      scratch += R"("inf")";
    } else if (!quoted && absl::ConsumePrefix(&text, "-Infinity")) {
      scratch += R"("-inf")";
    } else {
      const std::string_view next = text.substr(0, text[0] == '\\' ? 2 : 1);
      if (next == "\"") quoted = !quoted;
      scratch += next;
      text.remove_prefix(next.size());
    }
  }
  return scratch;
}

JsonSurvey::JsonSurvey() : walker_(std::make_unique<Walker>()) {}

JsonSurvey::~JsonSurvey() = default;

absl::Status JsonSurvey::Add(std::string_view text) {
  return walker_->Parse(text);
}

absl::Status JsonSurvey::Add(const v1::JsonField& found) {
  return walker_->Merge(found, walker_->root());
}

uint32_t JsonSurvey::kinds() const { return walker_->root().kinds; }

v1::JsonField JsonSurvey::Fields() const {
  v1::JsonField field;
  Walker::Describe(walker_->root(), field);
  return field;
}

absl::Status CheckOneSpelling(const std::string& path, const v1::JsonField& row,
                              absl::Span<const std::string> used,
                              absl::Span<const std::string> knows) {
  absl::flat_hash_map<std::string, int> counts;
  CountNames(row, "", counts);
  absl::flat_hash_set<std::string_view> own(knows.begin(), knows.end());
  own.insert(used.begin(), used.end());
  std::vector<std::string> others;
  for (const auto& [name, count] : counts) {
    if (!own.contains(name)) others.push_back(name);
  }
  const ColumnNames other_names(others);
  for (const std::string& name : used) {
    const auto found = counts.find(name);
    if (found == counts.end()) continue;
    const int twin = others.empty() ? -1 : other_names.Find(name);
    if (found->second == 1 && twin < 0) continue;
    return BadInput("%s has the key %s in two forms, %s; use one in all rows",
                    path, Quoted(name),
                    twin < 0 ? "such as flat and nested"
                             : "also as " + Quoted(others[twin]));
  }
  return absl::OkStatus();
}

absl::Status ShareJsonFields(absl::Span<v1::DataFile* const> files) {
  JsonSurvey all;
  for (const v1::DataFile* const file : files) {
    if (const absl::Status added = all.Add(file->json()); !added.ok())
      return BadInput("%s %s", file->path(), added.message());
  }
  const v1::JsonField shared = all.Fields();
  absl::flat_hash_map<std::string, int> keys;
  CountNames(shared, "", keys);
  if (std::ssize(keys) * std::ssize(files) > kMaxJsonFileKeys) {
    return BadInput(
        "%s is one of %s of JSON with %s, and the two multiplied are over the "
        "limit of %s; write fewer and larger files, or Parquet",
        files[0]->path(), Counted(std::ssize(files), "file"),
        Counted(std::ssize(keys), "different key"), Grouped(kMaxJsonFileKeys));
  }
  for (v1::DataFile* const file : files) {
    if (file->has_json()) *file->mutable_json() = shared;
  }
  return absl::OkStatus();
}

}  // namespace lockstep
