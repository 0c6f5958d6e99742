// What the ending of a file's name says about its format.
#pragma once

#include <string>

namespace lockstep {

// Of the formats in one folder only the first in this order is data, since
// tools leave descriptions in JSON beside their tables. CSV and Parquet mix.
enum class NamedFormat { kParquet, kCsv, kArrow, kJsonLines, kJson, kNone };

// It looks past the ending of a compression, also of one that lockstep cannot
// unpack. Such a file then gets an error that says what is wrong, and its rows
// are not left out in silence.
NamedFormat FormatOfName(const std::string& path);

// Whether it ends as the name of a JPEG or a PNG file does.
bool IsImageName(const std::string& path);

}  // namespace lockstep
