// Rewrites a cell's text to one spelling where files use several. A category, a
// class or a series key is then the same in CSV as in Parquet.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// Turns 3.0 into 3, and leaves any other text as it is. Tools write whole
// numbers that way once a column has a missing value.
std::string_view WithoutZeroFraction(std::string_view text);

// Shortens the text that Arrow makes of a float or a decimal. 1.2345678901e+10
// becomes 12345678901, 0E-18 becomes 0, 1.500 becomes 1.5, and the float32 0.1
// that was widened to a double becomes 0.1.
std::string PlainNumber(std::string_view text);

// The text in Unicode's composed form (NFC), with plain spaces in place of
// no-break ones. Returns nothing if that changes nothing, to save a copy.
std::optional<std::string> ComposedText(std::string_view text);

}  // namespace lockstep
