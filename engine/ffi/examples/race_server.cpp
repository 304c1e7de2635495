// A server for race_client.rs, on a loopback UDP port that it prints. It serves one player, who
// gets a car and sets its speed. The datagrams are not encrypted: that is a transport's job.
//
//     race_server race.toml

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include "syncgrove.h"

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint16_t CAR = 1, POSITION = 1, DRIVE = 1;
constexpr float FINISH_LINE = 20;

static void check(SgStatus status) {
    if (status != SG_OK) throw std::runtime_error(sg_last_error());
}

// Owns the handle that `make` gives through its last argument.
template <class T, class Make, class... Args>
static auto own(void (*release)(T *), Make make, Args... args) {
    T *handle;
    check(make(args..., &handle));
    return std::unique_ptr<T, void (*)(T *)>(handle, release);
}

static int open_socket() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    auto *name = reinterpret_cast<sockaddr *>(&address);
    if (udp < 0 || bind(udp, name, size) != 0 || getsockname(udp, name, &size) != 0)
        throw std::runtime_error("the socket did not open");
    std::cout << ntohs(address.sin_port) << std::endl;
    return udp;
}

static void serve(const std::string &schema_text, int udp) {
    float position[3] = {}, speed = 0;
    SgMember as_position = SG_VALUE(float[3], SG_AS_FLOAT), as_speed = SG_VALUE(float, SG_AS_FLOAT);
    auto schema = own(sg_schema_free, sg_schema_from_toml, schema_text.c_str());
    auto place = own(sg_binding_free, sg_bind_node, schema.get(), CAR, POSITION, &as_position, 1);
    auto drive = own(sg_binding_free, sg_bind_call, schema.get(), CAR, DRIVE, &as_speed, 1);
    auto server = own(sg_server_free, sg_server_new, schema.get(), nullptr);
    auto outbox = own(sg_outbox_free, sg_outbox_new);

    SgSpawnOptions options{};
    options.size = sizeof options;
    auto inbox = own(sg_inbox_free, sg_server_connect, server.get(), nullptr, &options.owner);
    SgObject car;
    check(sg_server_begin_spawn(server.get(), CAR, &options, &car));
    check(sg_server_finish_spawn(server.get(), car));

    sockaddr_in address{};
    auto *peer = reinterpret_cast<sockaddr *>(&address);
    socklen_t peer_size = sizeof address;
    for (auto start = Clock::now();; std::this_thread::sleep_for(33ms)) {
        SgMicros now = (Clock::now() - start) / 1us;
        uint8_t bytes[2048];
        ssize_t len;
        while ((len = recvfrom(udp, bytes, sizeof bytes, MSG_DONTWAIT, peer, &peer_size)) >= 0)
            sg_inbox_receive(inbox.get(), now, bytes, len);  // A dropped datagram is no error.
        check(sg_server_ingest(server.get(), now));

        SgEvent events[16];
        for (size_t count = 1; count > 0;) {
            check(sg_server_poll(server.get(), events, sizeof *events, std::size(events), &count));
            for (size_t i = 0; i < count; i++) {
                if (events[i].kind == SG_EVENT_CALL)
                    check(sg_server_event_value(server.get(), drive.get(), i, &speed));
                if (events[i].kind != SG_EVENT_DISCONNECTED) continue;
                if (events[i].cause != SG_CAUSE_CLOSED_BY_CLIENT)
                    throw std::runtime_error(events[i].bytes);
                std::cerr << "the player left: " << events[i].bytes << '\n';
                return;
            }
        }

        position[0] = std::min(position[0] + speed / 30, FINISH_LINE);
        check(sg_server_set(server.get(), place.get(), car, position));
        check(sg_server_tick(server.get(), now, outbox.get()));

        const SgDatagram *datagrams;
        size_t count;
        check(sg_outbox_datagrams(outbox.get(), &datagrams, &count));
        for (size_t i = 0; i < count && address.sin_port != 0; i++)
            sendto(udp, datagrams[i].bytes, datagrams[i].len, 0, peer, peer_size);
    }
}

int main(int argc, char **argv) try {
    std::ifstream file(argc == 2 ? argv[1] : "");
    if (!file) throw std::runtime_error("give the path of race.toml");
    int udp = open_socket();
    serve({std::istreambuf_iterator<char>(file), {}}, udp);
    close(udp);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
