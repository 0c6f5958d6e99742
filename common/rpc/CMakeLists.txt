lockstep_library(lockstep_rpc
  SOURCES transport.cc
  LINKS lockstep_services lockstep_text)
