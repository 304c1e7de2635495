// A server and a client in one process. The schema is built in code, and the game's own array of
// cars is written in one call.

#include <stdio.h>
#include <stdlib.h>

#include "syncgrove.h"

enum { CAR = 1, MOTION = 1, CARS = 4, TICK_MICROS = 33333 };

typedef struct {
    SgObject id;
    float position[3], velocity[3];
    int not_replicated;
} Car;

static void check(SgStatus status) {
    if (status != SG_OK) {
        fprintf(stderr, "%s\n", sg_last_error());
        exit(1);
    }
}

static SgSchema *make_schema(void) {
    SgFieldDef fields[] = {
        SG_INIT(SgFieldDef, .name = "position", .kind = SG_FIELD_FLOAT, .components = 3,
                .role = SG_ROLE_POSITION, .range = {{-4096, 4096, 1.0 / 128}}),
        SG_INIT(SgFieldDef, .name = "velocity", .kind = SG_FIELD_FLOAT, .components = 3,
                .role = SG_ROLE_VELOCITY, .range = {{-64, 64, 1.0 / 64}}),
    };
    SgNodeDef motion =
        SG_INIT(SgNodeDef, .id = MOTION, .name = "motion", .fields = fields, .field_count = 2);
    SgTypeDef car = SG_INIT(SgTypeDef, .id = CAR, .name = "Car", .nodes = &motion, .node_count = 1);
    SgSchema *schema;
    check(sg_schema_new(&car, 1, &schema));
    return schema;
}

static void print_spawns(SgClient *client) {
    SgEvent events[16];
    size_t count;
    do {
        check(sg_client_poll(client, events, sizeof *events, 16, &count));
        for (size_t i = 0; i < count; i++)
            if (events[i].kind == SG_EVENT_SPAWNED)
                printf("car %llx arrived\n", (unsigned long long)events[i].object);
    } while (count > 0);
}

int main(void) {
    SgSchema *schema = make_schema();
    SgMember members[] = {
        SG_MEMBER(Car, position, SG_AS_FLOAT),
        SG_MEMBER(Car, velocity, SG_AS_FLOAT),
    };
    SgBinding *motion;
    check(sg_bind_node(schema, CAR, MOTION, members, 2, &motion));

    SgServer *server;
    SgClient *client;
    SgOutbox *outbox;
    SgInbox *inbox;
    SgPlayer player;
    check(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &server));
    check(sg_server_connect(server, NULL, &player, &inbox));
    check(sg_client_new(schema, NULL, &client));
    check(sg_outbox_new(&outbox));

    Car cars[CARS];
    for (int i = 0; i < CARS; i++) {
        cars[i] = (Car){.velocity = {7.5f * (float)(i + 1)}};
        check(sg_server_begin_spawn(server, CAR, NULL, &cars[i].id));
        check(sg_server_finish_spawn(server, cars[i].id));
    }

    SgMicros now = 0;
    for (int tick = 0; tick < 60; tick++, now += TICK_MICROS) {
        const SgDatagram *datagrams;
        size_t count;

        check(sg_server_ingest(server, now));
        for (int i = 0; i < CARS; i++)
            cars[i].position[0] += cars[i].velocity[0] / 30;
        check(sg_server_set_many(server, motion, &cars->id, sizeof(Car), cars, sizeof(Car), CARS));
        check(sg_server_tick(server, now, outbox));

        // A game would put these datagrams on its sockets.
        check(sg_outbox_datagrams(outbox, &datagrams, &count));
        for (size_t i = 0; i < count; i++)
            check(sg_client_receive(client, now, datagrams[i].bytes, datagrams[i].len));
        print_spawns(client);

        check(sg_client_transmit(client, now, outbox));
        check(sg_outbox_datagrams(outbox, &datagrams, &count));
        for (size_t i = 0; i < count; i++)
            check(sg_inbox_receive(inbox, now, datagrams[i].bytes, datagrams[i].len));
    }

    int mismatches = 0;
    for (int i = 0; i < CARS; i++) {
        Car copy;
        SgPose pose;
        check(sg_client_get(client, motion, cars[i].id, &copy));
        check(sg_client_blended(client, motion, cars[i].id, now, &pose, sizeof pose));
        printf("car %d: at x = %.2f, drawn at %.2f\n", i, copy.position[0], pose.position[0]);
        mismatches += copy.position[0] != cars[i].position[0];
    }

    sg_outbox_free(outbox);
    sg_client_free(client);
    sg_inbox_free(inbox);
    sg_server_free(server);
    sg_binding_free(motion);
    sg_schema_free(schema);
    return mismatches;
}
