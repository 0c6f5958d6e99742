set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(messages rules layers job plan scan model graph client worker journal events health)
set(services client worker)

list(TRANSFORM messages REPLACE .+ ${CMAKE_CURRENT_SOURCE_DIR}/\\0.proto OUTPUT_VARIABLE protos)
list(TRANSFORM messages REPLACE .+ ${generated}/proto/\\0.pb.cc OUTPUT_VARIABLE message_sources)
list(TRANSFORM services REPLACE .+ ${generated}/proto/\\0.grpc.pb.cc OUTPUT_VARIABLE service_sources)
set(sources ${message_sources} ${service_sources})
list(TRANSFORM sources REPLACE [.]cc$ .h OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers}
  # ccache would take an outdated precompiled header for the source of its successor. That of
  # the maths' tests has no messages in it.
  COMMAND find ${PROJECT_BINARY_DIR} -name cmake_pch.hxx.gch -not -path */lockstep_maths_tests.dir/* -delete
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} --grpc_out ${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  VERBATIM)
add_custom_target(proto_sources DEPENDS ${sources})

add_library(proto_messages ${message_sources})
target_include_directories(proto_messages SYSTEM PUBLIC ${generated})
target_link_libraries(proto_messages PUBLIC lockstep_options protobuf::libprotobuf)
add_dependencies(proto_messages proto_sources)
# Lets loops with comparisons be vectorized. All users of a precompiled header must agree on it.
target_compile_options(proto_messages PUBLIC -fno-trapping-math)

add_library(proto_services ${service_sources})
target_link_libraries(proto_services PUBLIC proto_messages gRPC::grpc++)

lockstep_one_unit(proto_services)
target_compile_options(proto_messages PRIVATE -w)
target_compile_options(proto_services PRIVATE -w)

# These headers take seconds to parse, so their users share one parse.
target_precompile_headers(proto_messages PRIVATE ${shared_headers})
target_precompile_headers(proto_services REUSE_FROM proto_messages)
