# Fails if one of FILES includes a project header from outside the ALLOWED
# folders. folders.cmake runs it before it compiles a folder.
cmake_minimum_required(VERSION 3.30)

list(JOIN ALLOWED "|" allowed)
foreach(file ${FILES})
  file(STRINGS ${file} lines REGEX "^ *# *include [\"<](\\.\\.|common|coordinator|worker|client|tests)/")
  foreach(line ${lines})
    if(line MATCHES "\\.\\./" OR NOT line MATCHES "[\"<](${allowed})/")
      message(SEND_ERROR "${file} has `${line}`, but its folder does not use that one. If the "
        "other folder is declared earlier in CMakeLists.txt, add it to USES. Otherwise move "
        "what both need into a folder that comes before both.")
    endif()
  endforeach()
endforeach()
