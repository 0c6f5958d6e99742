// Converts between UTC and a named zone. The rules come from ICU, which ships
// with the programs, so workers agree whatever their machines' own tables say.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lockstep {

// Cheap to copy.
class TimeZone {
 public:
  // Takes a name such as Europe/Berlin, or an offset such as +01:00.
  static std::optional<TimeZone> Find(const std::string& name);

  // The seconds by which the zone is ahead of UTC at that time.
  int32_t OffsetAt(int64_t unix_seconds) const;
  // The Unix times within [begin, end) at which the offset changes.
  std::vector<int64_t> Changes(int64_t begin, int64_t end) const;

 private:
  struct Rules;

  explicit TimeZone(std::shared_ptr<const Rules> rules)
      : rules_(std::move(rules)) {}

  std::shared_ptr<const Rules> rules_;
};

// Writes an offset like "+01:00", or as "UTC" if it is 0.
std::string OffsetName(int32_t seconds);

}  // namespace lockstep
