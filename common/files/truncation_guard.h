// Keeps a process alive when a file that it has mapped is cut short, as `cp`
// does to the file that it writes over. Linux would end it with SIGBUS.
#pragma once

#include <memory>
#include <string_view>

namespace lockstep {

// While the result lasts, the lost pages of `mapping` read as zeros. So check
// that the file is unchanged before you trust what was read. The first call
// installs a handler, which passes any other SIGBUS on to the one before it.
std::shared_ptr<const void> GuardAgainstTruncation(std::string_view mapping);

}  // namespace lockstep
