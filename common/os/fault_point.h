#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

// Lets a test fail a daemon at an exact moment. It does nothing unless
// LOCKSTEP_TEST_FAULT is "ACTION@POINT" or "ACTION@POINT=VALUE", and then acts
// once: kill, term and stop raise that signal, `block` puts the calling thread
// to sleep for good, and `spin` keeps it computing until SIGUSR1 arrives.
void FaultPoint(std::string_view point, int64_t value = 0);

}  // namespace lockstep
