# Builds the examples against an installed syncgrove. This folder can be copied anywhere.
#
#     cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build

cmake_minimum_required(VERSION 3.19)
project(race C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(syncgrove 0.1 REQUIRED)

add_executable(race_server race_server.cpp)
target_link_libraries(race_server PRIVATE syncgrove::syncgrove)

# A client is shipped to players, so it has the library built in.
add_executable(race_client race_client.cpp)
target_link_libraries(race_client PRIVATE syncgrove::static)

add_executable(replicate replicate.c)
target_link_libraries(replicate PRIVATE syncgrove::syncgrove)
