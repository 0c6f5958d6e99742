add_library(lockstep_text messages.cc)
target_link_libraries(lockstep_text PUBLIC lockstep_base)
