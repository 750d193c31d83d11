# A wheel holds the code of these libraries, so it holds their licences too, as Debian records them.
# Elsewhere they are missing, which matters only for a wheel that is passed on.

set(folder ${SKBUILD_METADATA_DIR}/licenses)
set(into_wheel COMPONENT wheel OPTIONAL)

foreach(package libcli11 libdlpack libexpected libflatbuffers libfmt liblz4 libtomlplusplus
                libxxhash libzstd nlohmann-json3)
  install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION ${folder}/${package} ${into_wheel})
endforeach()
# Those files refer to these.
install(FILES /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/CC0-1.0
        DESTINATION ${folder} ${into_wheel})

file(GLOB licence ${NB_DIR}-*.dist-info/licenses/LICENSE)
install(FILES ${licence} DESTINATION ${folder}/nanobind COMPONENT wheel)
# nanobind's hash table has its licence only at the top of its headers.
install(FILES ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h DESTINATION ${folder}/robin-map
        COMPONENT wheel)
