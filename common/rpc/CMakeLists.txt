# What the cores need, without gRPC.
lockstep_library(lockstep_protocol
  SOURCES file_pieces.cc reducer.cc
  LINKS lockstep_nn absl::cord)

lockstep_library(lockstep_rpc
  SOURCES transport.cc
  LINKS lockstep_services lockstep_text)
