// Lets the process that hosts the plugin stop a long run, which PJRT has no call for.
#pragma once

namespace ulpine::pjrt {

// Every later run gets `check` as its RunOptions::check_interrupt.
void set_interrupt_check(void (*check)());

}  // namespace ulpine::pjrt
