// An encrypted server on loopback. Each player gets a car and sets its speed. It prints its address
// and its fingerprint, and stops when the last player has left.
//
//     race_server race.toml | xargs -L1 race_client race.toml

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <thread>

#include "race.hpp"

using namespace std::chrono_literals;

struct Car {
    SgObject id = 0;
    float position[3] = {}, speed = 0;
};

using Cars = std::map<SgPlayer, Car>;

static void decide_joins(SgServer *server, Cars &cars) {
    while (sg::Join join = sg::make(sg_net_server_poll_join, server)) {
        SgJoinInfo info;
        sg::check(sg_net_join_info(join.get(), &info, sizeof info));
        if (std::string_view(info.token, info.token_len) != TICKET) {
            sg::check(sg_net_join_refuse(join.get(), "unknown ticket"));
            continue;
        }
        auto options = sg::defaults<SgSpawnOptions>();
        options.owner = sg::make(sg_net_server_accept, server, join.get(), nullptr);
        cars[options.owner].id = sg::make(sg_server_begin_spawn, server, CAR, &options);
        sg::check(sg_server_finish_spawn(server, cars[options.owner].id));
    }
}

static void serve(const Race &race, SgServer *server) {
    Cars cars;
    bool is_over = false;
    auto on_event = [&](const SgEvent &event, size_t index) {
        if (event.kind == SG_EVENT_CALL) {
            float *speed = &cars.at(event.player).speed;
            sg::check(sg_server_event_value(server, race.drive.get(), index, speed));
        } else if (event.kind == SG_EVENT_DISCONNECTED) {
            std::cerr << "a player left: " << event.bytes << '\n';
            sg::check(sg_server_despawn(server, cars.at(event.player).id));
            cars.erase(event.player);
            is_over = cars.empty();
        }
    };
    for (; !is_over; std::this_thread::sleep_for(33ms)) {
        decide_joins(server, cars);
        sg::check(sg_net_server_ingest(server));
        sg::for_each_event(sg_server_poll, server, on_event);
        for (auto &[player, car] : cars) {
            car.position[0] = std::min(car.position[0] + car.speed / 30, FINISH_LINE);
            sg::check(sg_server_set(server, race.position.get(), car.id, car.position));
        }
        sg::check(sg_net_server_tick(server));
    }
}

int main(int argc, char **argv) try {
    if (argc != 2) throw std::runtime_error("usage: race_server race.toml");
    Race race(argv[1]);
    sg::Identity identity = sg::make(sg_net_identity_self_signed);
    // A few cars need no pool of threads. The transport still has its own.
    auto config = sg::defaults<SgServerConfig>();
    config.threads = 1;
    sg::Server server = sg::make(sg_net_server_bind, "127.0.0.1:0", identity.get(),
                                 race.schema.get(), &config, nullptr);
    std::cout << sg::text(sg_net_server_address, server.get()) << ' '
              << sg::text(sg_net_identity_fingerprint, identity.get()) << std::endl;
    serve(race, server.get());
    sg::check(sg_net_server_shutdown(server.get(), "the race is over"));
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
