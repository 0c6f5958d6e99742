// Tells the user about something in the data that is odd, but no error.
#pragma once

#include <iostream>
#include <string>
#include <vector>

namespace lockstep::client {

// Prints each on stderr after "note: ". The Python package turns the lines with
// that prefix into warnings.
inline void PrintNotes(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) std::cerr << "note: " << line << '\n';
}

}  // namespace lockstep::client
