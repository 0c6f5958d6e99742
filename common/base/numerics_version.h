// The version of lockstep's arithmetic. The same job gives the same bits only
// within one version, so a coordinator refuses workers that have another.
#pragma once

namespace lockstep {

// It covers the order of every sum, the formulas, the random
// draws and the order of the rows. Raise it whenever a golden digest changes.
inline constexpr int kNumericsVersion = 2;

}  // namespace lockstep
