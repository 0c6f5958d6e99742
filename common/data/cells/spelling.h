// One spelling for values that files write in several ways, so that they are
// one category, class or key.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// For Arrow's text of a float or a decimal: 12345678901 for 1.2345678901e+10, 0
// for 0E-18, 1.5 for 1.500, and 0.1 for the float32 0.1 widened to a double.
std::string PlainNumber(std::string_view text);

// In Unicode's composed form, with plain spaces for no-break ones. Nothing if
// the text is so already.
std::optional<std::string> ComposedText(std::string_view text);

}  // namespace lockstep
