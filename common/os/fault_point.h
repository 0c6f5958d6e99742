// Fault injection: lets a test fail a real daemon at an exact point in its
// work.
#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

// Marks a point at which a test may inject a fault. It does nothing unless
// LOCKSTEP_TEST_FAULT is "ACTION@POINT" or "ACTION@POINT=VALUE", and then acts
// once: kill, term and stop raise that signal, `block` puts the calling thread
// to sleep for good, and `spin` keeps it computing until SIGUSR1 arrives.
void FaultPoint(std::string_view point, int64_t value = 0);

}  // namespace lockstep
