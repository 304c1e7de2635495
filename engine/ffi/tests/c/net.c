// Encrypted sessions on loopback, and each way in which a join fails.

#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "game.h"

#define RUN_ONLINE(behaviour) (start(), open_port(), behaviour(), close_port(), stop())
// Long enough for valgrind on a busy machine.
#define PATIENCE 120000000

static SgIdentity *identity;
static SgTrust *pinned;
static SgServer *host;
static char address[64], fingerprint[65];

static SgStatus bind_at(const char *at, const SgNetConfig *net, SgServer **out) {
    SgServerConfig config =
        SG_INIT(SgServerConfig, .threads = 1, .max_players = 1, .timeout = PATIENCE);
    return sg_net_server_bind(at, identity, schema, &config, net, out);
}

static void open_port(void) {
    size_t count;
    OK(sg_net_identity_self_signed(&identity));
    OK(sg_net_identity_fingerprint(identity, fingerprint, sizeof fingerprint, &count));
    OK(sg_net_trust_pinned(fingerprint, &pinned));
    OK(bind_at("127.0.0.1:0", &SG_INIT(SgNetConfig, .join_timeout = PATIENCE), &host));
    OK(sg_net_server_address(host, address, sizeof address, &count));
}

static void close_port(void) {
    sg_net_identity_free(identity);
    sg_net_trust_free(pinned);
    sg_server_free(host);
}

static SgClient *dial(const SgTrust *trust) {
    SgClient *guest;
    SgClientConfig config = SG_INIT(SgClientConfig, .timeout = PATIENCE);
    OK(sg_net_client_connect(address, trust, "a\0b", 3, schema, &config, &guest));
    return guest;
}

// One frame of a client. It ends a test that has waited for too long.
static SgStatus pump(SgClient *guest) {
    SgMicros age;
    OK(sg_net_client_now(guest, &age));
    EXPECT(age < PATIENCE);
    OK(sg_net_client_transmit(guest));
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    return sg_net_client_receive(guest);
}

static SgJoin *await_join(SgClient *guest) {
    SgJoin *join = NULL;
    while (!join) OK(pump(guest)), OK(sg_net_server_poll_join(host, &join));
    return join;
}

// Frees the client, and leaves its last event in `last_words`.
static char last_words[256];
static SgStatus await_failure(SgClient *guest) {
    SgStatus status;
    SgJoin *join;
    size_t count;
    while ((status = pump(guest)) == SG_OK) {
        OK(sg_net_server_poll_join(host, &join));
        EXPECT(!join);
    }
    FAILS(status, sg_net_client_receive(guest));
    OK(sg_client_poll(guest, &event, sizeof event, 1, &count));
    EXPECT(count == 1 && event.kind == SG_EVENT_DISCONNECTED);
    snprintf(last_words, sizeof last_words, "%s", event.bytes);
    sg_client_free(guest);
    return status;
}

// Runs both ends until one of them has an event of this kind.
static void await_online(SgClient *guest, bool on_server, SgEventKind kind) {
    for (;;) {
        size_t count;
        OK(on_server ? sg_server_poll(host, &event, sizeof event, 1, &count)
                     : sg_client_poll(guest, &event, sizeof event, 1, &count));
        if (count == 1 && event.kind == kind) return;
        if (count == 0) OK(sg_net_server_tick(host)), OK(pump(guest)), OK(sg_net_server_ingest(host));
    }
}

static SgPlayer admit(SgClient *guest) {
    SgJoin *join = await_join(guest);
    SgPlayer admitted;
    OK(sg_net_server_accept(host, join, NULL, &admitted));
    sg_net_join_free(join);
    await_online(guest, false, SG_EVENT_CONNECTED);
    EXPECT(event.player == admitted);
    return admitted;
}

static void the_engines_functions_work_through_the_transport(void) {
    SgClient *guest = dial(pinned);
    SgPlayer owner = admit(guest);
    SgObject car;
    uint8_t level = 42, copy = 0;
    OK(sg_server_begin_spawn(host, CAR, &SG_INIT(SgSpawnOptions, .owner = owner), &car));
    OK(sg_server_set_many(host, fuel, &car, sizeof car, &level, 1, 1));
    OK(sg_server_finish_spawn(host, car));
    await_online(guest, false, SG_EVENT_SPAWNED);
    OK(sg_client_get(guest, fuel, car, &copy));
    EXPECT(copy == 42);
    OK(sg_client_call(guest, honk, car, NULL));
    await_online(guest, true, SG_EVENT_CALL);
    EXPECT(event.player == owner && event.object == car);

    SgServerStats stats;
    SgMicros uptime, simulated;
    OK(sg_net_server_now(host, &uptime));
    OK(sg_net_server_tick_at(host, uptime + 5000000));
    OK(sg_server_stats(host, &stats, sizeof stats));
    OK(sg_server_time_of(host, stats.tick - 1, &simulated));
    EXPECT(uptime > 0 && simulated == uptime + 5000000);

    SgNetStats traffic = {0};
    while (traffic.packets_received == 0)
        OK(pump(guest)), OK(sg_net_server_stats(host, &traffic, sizeof traffic));
    EXPECT(traffic.bytes_received > traffic.packets_received);
    OK(sg_net_client_stats(guest, &traffic, sizeof traffic));
    EXPECT(traffic.bytes_sent > traffic.packets_sent && traffic.packets_sent > 0);

    FAILS(SG_SERVER_FULL, await_failure(dial(pinned)));

    FAILS(SG_NULL_POINTER, sg_net_server_shutdown(host, NULL));
    OK(sg_net_server_shutdown(host, "closing time"));
    FAILS(SG_NOT_CONNECTED, sg_server_despawn(host, car));
    FAILS(SG_NOT_CONNECTED, sg_net_server_shutdown(host, "again"));
    SAYS("has been shut down");
    for (size_t count = 0; count == 0 || event.kind != SG_EVENT_DISCONNECTED;)
        OK(pump(guest)), OK(sg_client_poll(guest, &event, sizeof event, 1, &count));
    EXPECT(event.cause == SG_CAUSE_CLOSED_BY_SERVER && !strcmp(event.bytes, "closing time"));
    sg_client_free(guest);
}

static void a_client_leaves_with_its_reason(void) {
    SgClient *guest = dial(pinned);
    SgPlayer left = admit(guest);
    FAILS(SG_INVALID, sg_net_client_close(guest, "\xff"));
    OK(sg_net_client_close(guest, "bedtime"));
    FAILS(SG_NOT_CONNECTED, sg_net_client_receive(guest));
    FAILS(SG_NOT_CONNECTED, sg_client_disconnect(guest, "again"));
    SAYS("has been closed");
    sg_client_free(guest);

    // This one only keeps the frames going.
    guest = dial(pinned);
    await_online(guest, true, SG_EVENT_DISCONNECTED);
    EXPECT(event.player == left && !strcmp(event.bytes, "bedtime"));
    sg_client_free(guest);
}

static void a_join_gets_one_verdict_and_outlasts_mistakes(void) {
    SgClient *guest = dial(pinned);
    SgJoin *join = await_join(guest);
    SgServer *other;
    SgPlayer admitted;
    OK(bind_at("127.0.0.1:0", NULL, &other));
    FAILS(SG_INVALID, sg_net_server_accept(other, join, NULL, &admitted));
    SAYS("for another server");
    sg_server_free(other);
    FAILS(SG_NULL_POINTER, sg_net_server_accept(host, join, NULL, NULL));
    FAILS(SG_INVALID, sg_net_server_accept(host, join, &(SgBandwidth){0}, &admitted));
    FAILS(SG_NULL_POINTER, sg_net_join_refuse(join, NULL));

    OK(sg_net_join_refuse(join, "unknown ticket"));
    FAILS(SG_INVALID, sg_net_server_accept(host, join, NULL, &admitted));
    SAYS("has had its verdict");
    SgJoinInfo info;
    OK(sg_net_join_info(join, &info, sizeof info));
    EXPECT(info.token_len == 3 && !memcmp(info.token, "a\0b", 4));
    EXPECT(!strncmp(info.address, "127.0.0.1:", 10) && strcmp(info.address, address) && !info.origin);
    sg_net_join_free(join);
    FAILS(SG_REFUSED, await_failure(guest));
    EXPECT(!strcmp(last_words, "unknown ticket"));

    guest = dial(pinned);
    sg_net_join_free(await_join(guest));
    FAILS(SG_REFUSED, await_failure(guest));
}

static void a_client_talks_only_to_the_server_that_it_trusts(void) {
    static char chain[4096], key[4096];
    char again[65];
    size_t count;
    SgIdentity *loaded;
    OK(sg_net_identity_chain(identity, chain, sizeof chain, &count));
    OK(sg_net_identity_key(identity, key, sizeof key, &count));
    FAILS(SG_BAD_CREDENTIALS, sg_net_identity_from_pem(chain, chain, &loaded));
    OK(sg_net_identity_from_pem(chain, key, &loaded));
    OK(sg_net_identity_fingerprint(loaded, again, sizeof again, &count));
    EXPECT(count == 65 && !strcmp(again, fingerprint));
    sg_net_identity_free(loaded);

    SgTrust *trust;
    again[0] = again[0] == '0' ? '1' : '0';
    OK(sg_net_trust_pinned(again, &trust));
    FAILS(SG_WRONG_FINGERPRINT, await_failure(dial(trust)));
    SAYS(fingerprint);
    sg_net_trust_free(trust);

    OK(sg_net_trust_authority(chain, "elsewhere.example", &trust));
    FAILS(SG_UNTRUSTED, await_failure(dial(trust)));
    sg_net_trust_free(trust);

    // The name in every self-signed certificate.
    OK(sg_net_trust_authority(chain, "localhost", &trust));
    SgClient *guest = dial(trust);
    sg_net_trust_free(trust);
    admit(guest);
    sg_client_free(guest);

    FAILS(SG_INVALID, sg_net_trust_pinned("abc", &trust));
    SAYS("64 hex digits");
    FAILS(SG_BAD_CREDENTIALS, sg_net_trust_authority("", "game.example", &trust));
    FAILS(SG_INVALID, sg_net_trust_system_roots("no name", &trust));
}

static void a_new_identity_is_shown_to_the_next_client(void) {
    SgIdentity *next;
    uint64_t end, day = 24 * 3600, today = (uint64_t)time(NULL);
    size_t count;
    OK(sg_net_identity_expires(identity, &end));
    EXPECT(end == 0);
    OK(sg_net_identity_short_lived(&next));
    OK(sg_net_identity_expires(next, &end));
    EXPECT(end > today + 12 * day && end < today + 14 * day);
    OK(sg_net_identity_fingerprint(next, fingerprint, sizeof fingerprint, &count));
    OK(sg_net_server_set_identity(host, next));
    sg_net_identity_free(next);
    FAILS(SG_WRONG_FINGERPRINT, await_failure(dial(pinned)));
    SAYS(fingerprint);
}

static void a_client_without_a_schema_takes_the_servers(void) {
    SgClient *guest;
    SgClientConfig config = SG_INIT(SgClientConfig, .timeout = PATIENCE);
    OK(sg_net_client_connect(address, pinned, NULL, 0, NULL, &config, &guest));
    admit(guest);
    expect_the_schema_in(guest);
    sg_client_free(guest);
}

static void a_silent_port_is_no_answer(void) {
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof name;
    int silent = socket(AF_INET, SOCK_DGRAM, 0);
    EXPECT(bind(silent, (struct sockaddr *)&name, size) == 0);
    EXPECT(getsockname(silent, (struct sockaddr *)&name, &size) == 0);
    snprintf(address, sizeof address, "127.0.0.1:%d", ntohs(name.sin_port));

    SgClient *guest;
    SgClientConfig hasty = SG_INIT(SgClientConfig, .timeout = 100000);
    OK(sg_net_client_connect(address, pinned, NULL, 0, schema, &hasty, &guest));
    FAILS(SG_NO_ANSWER, await_failure(guest));
    SAYS(address);
    close(silent);
}

static void bad_addresses_and_settings_are_named(void) {
    static char token[SG_MAX_TOKEN_BYTES + 1];
    SgServer *other;
    SgClient *guest;
    FAILS(SG_PORT_IN_USE, bind_at(address, NULL, &other));
    FAILS(SG_INVALID, bind_at("127.0.0.1", NULL, &other));
    SAYS("`127.0.0.1` is not an IP address with a port");
    FAILS(SG_LIMIT, sg_net_client_connect(address, pinned, token, sizeof token, schema, NULL, &guest));
    FAILS(SG_NULL_POINTER, sg_net_client_connect(address, NULL, NULL, 0, schema, NULL, &guest));

#define REFUSES(setting, value) \
    (FAILS(SG_INVALID, bind_at("127.0.0.1:0", &SG_INIT(SgNetConfig, .setting = value), &other)), \
     EXPECT(strstr(sg_last_error(), #setting) == sg_last_error()))
    REFUSES(threads, 257);
    REFUSES(max_pending, 1 << 21);
    REFUSES(max_pending_per_address, 1 << 21);
    REFUSES(window_bytes, 1);
    REFUSES(socket_buffer_bytes, 1);
    REFUSES(handshakes_per_second, 1 << 21);
    REFUSES(inbound_bytes_per_second, 1);
    REFUSES(join_timeout, 1);

    const char *pages[] = {"https://game.example", "no origin"};
    SgNetConfig web = SG_INIT(SgNetConfig, .web_origins = pages, .web_origin_count = 2);
    FAILS(SG_INVALID, bind_at("127.0.0.1:0", &web, &other));
    SAYS("no origin");
}

static void only_one_side_carries_the_datagrams(void) {
    SgClient *guest = dial(pinned);
    SgPlayer second;
    SgInbox *unused;
    FAILS(SG_WRONG_KIND, sg_server_connect(host, NULL, &second, &unused));
    FAILS(SG_WRONG_KIND, sg_server_ingest(host, now));
    FAILS(SG_WRONG_KIND, sg_server_set_path_limits(host, player, 1200, 1200));
    FAILS(SG_WRONG_KIND, sg_server_tick_at(host, now, now, outbox));
    FAILS(SG_WRONG_KIND, sg_server_tick(host, now, outbox));
    SAYS("sg_net_server_tick");
    FAILS(SG_WRONG_KIND, sg_client_receive(guest, now, NULL, 0));
    FAILS(SG_WRONG_KIND, sg_client_set_datagram_bytes(guest, 1200));
    FAILS(SG_WRONG_KIND, sg_client_transmit(guest, now, outbox));
    SAYS("sg_net_client_transmit");
    sg_client_free(guest);

    FAILS(SG_WRONG_KIND, sg_net_server_shutdown(server, "no"));
    SAYS("sg_net_server_bind");
    FAILS(SG_WRONG_KIND, sg_net_client_close(client, "no"));
    SAYS("sg_net_client_connect");
    own_car();
}

int main(void) {
    RUN_ONLINE(the_engines_functions_work_through_the_transport);
    RUN_ONLINE(a_client_leaves_with_its_reason);
    RUN_ONLINE(a_join_gets_one_verdict_and_outlasts_mistakes);
    RUN_ONLINE(a_client_talks_only_to_the_server_that_it_trusts);
    RUN_ONLINE(a_new_identity_is_shown_to_the_next_client);
    RUN_ONLINE(a_client_without_a_schema_takes_the_servers);
    RUN_ONLINE(a_silent_port_is_no_answer);
    RUN_ONLINE(bad_addresses_and_settings_are_named);
    RUN_ONLINE(only_one_side_carries_the_datagrams);
}
