// A client of race_server.cpp. It drives its car to the finish line, and leaves.

#include <chrono>
#include <iostream>
#include <thread>

#include "race.hpp"

using namespace std::chrono_literals;

static void drive(const Race &race, SgClient *client) {
    SgObject car = 0;
    auto on_event = [&](const SgEvent &event, size_t) {
        if (event.kind == SG_EVENT_DISCONNECTED) throw std::runtime_error(event.bytes);
        if (event.kind != SG_EVENT_SPAWNED) return;
        SgClientObject spawned;
        sg::check(sg_client_object(client, event.object, &spawned, sizeof spawned));
        if (!spawned.is_owner) return;
        car = event.object;
        float speed = 30;
        sg::check(sg_client_call(client, race.drive.get(), car, &speed));
    };
    for (float position[3] = {}; position[0] < FINISH_LINE; std::this_thread::sleep_for(16ms)) {
        sg::check(sg_net_client_receive(client));
        sg::for_each_event(sg_client_poll, client, on_event);
        if (car != 0) sg::check(sg_client_get(client, race.position.get(), car, position));
        sg::check(sg_net_client_transmit(client));
    }
}

int main(int argc, char **argv) try {
    if (argc != 4) throw std::runtime_error("usage: race_client race.toml ADDRESS FINGERPRINT");
    Race race(argv[1]);
    sg::Trust trust = sg::make(sg_net_trust_pinned, argv[3]);
    sg::Client client = sg::make(sg_net_client_connect, argv[2], trust.get(), TICKET.data(),
                                 TICKET.size(), race.schema.get(), nullptr);
    drive(race, client.get());
    std::cout << "the car crossed the line\n";
    sg::check(sg_net_client_close(client.get(), "finished"));
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
