// A server and one client of game.toml, joined by a perfect link.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "syncgrove.h"

#define EXPECT(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not %s\nlast error: %s\n", __FILE__, __LINE__, \
                            #condition, sg_last_error()), exit(1)))
#define OK(call) EXPECT((call) == SG_OK)
#define FAILS(status, call) EXPECT((call) == (status))
#define SAYS(text) EXPECT(strstr(sg_last_error(), text))
#define COUNT(array) (sizeof(array) / sizeof *(array))
// Runs one behaviour in a game of its own.
#define RUN(behaviour) (start(), behaviour(), stop())

enum { CAR = 1, BARREL = 2 };

typedef struct {
    float fine;
    bool is_fined, is_insured;
    int16_t debt;
    uint64_t mileage;
    enum { PARK, DRIVE } gear;
    double home[2];
    float facing[4];
    char plate[9];
    uint8_t stamp[300];
    size_t stamp_len;
    SgObject tows;
} Papers;

static const SgMember PAPERS[] = {
    SG_MEMBER(Papers, plate, SG_AS_TEXT),
    SG_MEMBER(Papers, fine, SG_AS_FLOAT),
    SG_MEMBER_AS(Papers, is_fined, "fine", SG_AS_PRESENT),
    SG_MEMBER(Papers, is_insured, SG_AS_BOOL),
    SG_MEMBER(Papers, debt, SG_AS_INT),
    SG_MEMBER(Papers, mileage, SG_AS_UINT),
    SG_MEMBER(Papers, gear, SG_AS_INT),
    SG_MEMBER(Papers, home, SG_AS_DOUBLE),
    SG_MEMBER(Papers, facing, SG_AS_FLOAT),
    SG_MEMBER(Papers, stamp, SG_AS_BYTES),
    SG_MEMBER_AS(Papers, stamp_len, "stamp", SG_AS_LENGTH),
    SG_MEMBER(Papers, tows, SG_AS_OBJECT),
};

static SgSchema *schema;
static SgServer *server;
static SgClient *client;
static SgInbox *inbox;
static SgOutbox *outbox;
static SgPlayer player;
static SgMicros now;
static SgBinding *model, *position, *fuel, *dents, *papers, *explode, *honk;
// What the last wait ended on.
static SgEvent event;

// The rest of a frame after the server's tick.
static inline void exchange(void) {
    const SgDatagram *out;
    size_t count;
    OK(sg_outbox_datagrams(outbox, &out, &count));
    for (size_t i = 0; i < count; i++) {
        EXPECT(out[i].player == player);
        sg_client_receive(client, now, out[i].bytes, out[i].len);
    }
    OK(sg_client_transmit(client, now, outbox));
    OK(sg_outbox_datagrams(outbox, &out, &count));
    for (size_t i = 0; i < count; i++) sg_inbox_receive(inbox, now, out[i].bytes, out[i].len);
    OK(sg_server_ingest(server, now));
}

static inline void step(int ticks) {
    for (; ticks > 0; ticks--) {
        OK(sg_server_tick(server, now += 33333, outbox));
        exchange();
    }
}

// Runs until one end has an event of this kind, which is then event 0 of its last poll.
static inline void await(bool on_server, SgEventKind kind) {
    for (int ticks = 0;;) {
        size_t count;
        OK(on_server ? sg_server_poll(server, &event, sizeof event, 1, &count)
                     : sg_client_poll(client, &event, sizeof event, 1, &count));
        if (count == 1 && event.kind == kind) return;
        if (count == 0) step(1), ticks++;
        EXPECT(ticks < 100);
    }
}
#define AWAIT_SERVER(kind) await(true, kind)
#define AWAIT_CLIENT(kind) await(false, kind)

static inline SgObject spawn(uint16_t type, const SgSpawnOptions *options) {
    SgObject object;
    OK(sg_server_begin_spawn(server, type, options, &object));
    OK(sg_server_finish_spawn(server, object));
    return object;
}

// A car that the player owns and has.
static inline SgObject own_car(void) {
    SgObject car = spawn(CAR, &SG_INIT(SgSpawnOptions, .owner = player));
    do AWAIT_CLIENT(SG_EVENT_SPAWNED);
    while (event.object != car);
    EXPECT(event.object_type == CAR);
    return car;
}

// The client knows the types of game.toml.
static inline void expect_the_schema_in(const SgClient *of) {
    SgSchema *learned;
    SgBinding *oil;
    OK(sg_client_schema(of, &learned));
    OK(sg_bind_node(learned, BARREL, 3, &(SgMember)SG_VALUE(uint8_t, SG_AS_UINT), 1, &oil));
    sg_binding_free(oil);
    sg_schema_free(learned);
}

static inline void start(void) {
    static char text[4096];
    FILE *file = fopen("game.toml", "rb");
    EXPECT(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    OK(sg_schema_from_toml(text, &schema));

    SgMember byte = SG_VALUE(uint8_t, SG_AS_UINT);
    OK(sg_bind_node(schema, CAR, 1, &(SgMember)SG_VALUE(uint16_t, SG_AS_UINT), 1, &model));
    OK(sg_bind_node(schema, CAR, 2, &(SgMember)SG_VALUE(float[3], SG_AS_FLOAT), 1, &position));
    OK(sg_bind_node(schema, CAR, 3, &byte, 1, &fuel));
    OK(sg_bind_node(schema, CAR, 4, &(SgMember)SG_VALUE(int32_t, SG_AS_INT), 1, &dents));
    OK(sg_bind_node(schema, CAR, 5, PAPERS, COUNT(PAPERS), &papers));
    OK(sg_bind_call(schema, CAR, 1, &byte, 1, &explode));
    OK(sg_bind_call(schema, CAR, 2, NULL, 0, &honk));

    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1, .times_phases = true), &server));
    OK(sg_server_connect(server, NULL, &player, &inbox));
    OK(sg_client_new(schema, NULL, &client));
    OK(sg_outbox_new(&outbox));
    AWAIT_CLIENT(SG_EVENT_CONNECTED);
    EXPECT(event.player == player);
}

static inline void stop(void) {
    SgBinding *bindings[] = {model, position, fuel, dents, papers, explode, honk};
    sg_schema_free(schema);
    sg_server_free(server);
    sg_client_free(client);
    sg_inbox_free(inbox);
    sg_outbox_free(outbox);
    for (size_t i = 0; i < COUNT(bindings); i++) sg_binding_free(bindings[i]);
}
