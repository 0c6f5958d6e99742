# What the cores need, without gRPC.
lockstep_library(lockstep_protocol
  SOURCES file_pieces.cc
  LINKS lockstep_nn)

lockstep_library(lockstep_rpc
  SOURCES transport.cc
  LINKS lockstep_services lockstep_text)
