// What race_server.cpp and race_client.cpp share.

#pragma once

#include <fstream>
#include <iterator>
#include <string_view>

#include <syncgrove.hpp>

// The ids in race.toml.
constexpr uint16_t CAR = 1, POSITION = 1, DRIVE = 1;
constexpr float FINISH_LINE = 20;
// A game would have its login service sign one for each player.
constexpr std::string_view TICKET = "let me race";

struct Race {
    sg::Schema schema;
    sg::Binding position, drive;

    explicit Race(const char *schema_path) {
        std::ifstream file(schema_path);
        if (!file) throw std::runtime_error(std::string("cannot read ") + schema_path);
        std::string text(std::istreambuf_iterator<char>(file), {});
        schema = sg::make(sg_schema_from_toml, text.c_str());

        SgMember place = SG_VALUE(float[3], SG_AS_FLOAT), speed = SG_VALUE(float, SG_AS_FLOAT);
        position = sg::make(sg_bind_node, schema.get(), CAR, POSITION, &place, 1);
        drive = sg::make(sg_bind_call, schema.get(), CAR, DRIVE, &speed, 1);
    }
};
