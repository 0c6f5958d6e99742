// Finds out which keys some rows of JSON have, and what they hold. JSON has no
// schema, and writers such as Spark leave out a key whose value is null, so
// this takes all the rows. json_columns.h then reads them as that says.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The bits of JsonField.kinds, which plans store. A null sets none.
enum JsonKind : uint32_t {
  kJsonBoolean = 1,
  kJsonInteger = 2,
  // An integer that a double cannot hold.
  kJsonLargeInteger = 4,
  kJsonFraction = 8,
  kJsonString = 16,
  kJsonList = 32,
  kJsonObject = 64,
  // An integer that 64 signed bits cannot hold.
  kJsonHugeInteger = 128,
};

// Python writes NaN and Infinity, which JSON lacks. If `text` has those words,
// this puts it into `scratch` with null and "inf" in their place, and returns
// that.
std::string_view WithoutPythonWords(std::string_view text,
                                    std::string& scratch);

// Not thread-safe.
class JsonSurvey {
 public:
  JsonSurvey();
  ~JsonSurvey();

  // Takes one value. An error's message is worded to follow the value's place.
  absl::Status Add(std::string_view text);
  // Takes all that another survey found.
  absl::Status Add(const v1::JsonField& found);

  // The JsonKinds of the values so far.
  uint32_t kinds() const;
  v1::JsonField Fields() const;

 private:
  class Walker;
  const std::unique_ptr<Walker> walker_;
};

// Refuses rows that spell one of the `used` columns in two ways, as x and X, or
// as a.b and the key b within a. One would win, and the rows with the other
// would have no value. Names that the model `knows` are columns of their own.
absl::Status CheckOneSpelling(const std::string& path, const v1::JsonField& row,
                              absl::Span<const std::string> used,
                              absl::Span<const std::string> knows);

// Gives each of a data set's JSON files the keys and kinds of all of them.
absl::Status ShareJsonFields(absl::Span<v1::DataFile* const> files);

}  // namespace lockstep
