#pragma once

namespace lockstep {

// Names the arithmetic: the order of every sum, the formulas, the random
// draws and the order of the rows. Raise it whenever a golden digest changes.
inline constexpr int kNumericsVersion = 2;

}  // namespace lockstep
