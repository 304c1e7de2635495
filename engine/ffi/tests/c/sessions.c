// Interest, messages, calls, resources, authority, blending and figures.

#include "game.h"

static SgPresence presence(SgObject object) {
    SgPresence answer;
    step(4);
    OK(sg_server_explain(server, object, player, &answer));
    return answer;
}

static void scope_follows_viewpoints_groups_overrides_and_worlds(void) {
    SgObject car = spawn(CAR, &SG_INIT(SgSpawnOptions, .relevance = SG_RELEVANCE_NEAR));
    SgGroup team;
    EXPECT(presence(car) == SG_PRESENCE_NO_VIEWPOINT);
    OK(sg_server_set_viewpoints(server, player, &SG_INIT(SgViewpoint, .position = {500}, .radius = 50), 1));
    EXPECT(presence(car) == SG_PRESENCE_OUT_OF_RANGE);
    OK(sg_server_set(server, position, car, (float[]){480, 0, 0}));
    EXPECT(presence(car) == SG_PRESENCE_READY);
    OK(sg_server_set_world(server, car, 3));
    EXPECT(presence(car) == SG_PRESENCE_OTHER_WORLD);
    AWAIT_CLIENT(SG_EVENT_DESPAWNED);
    OK(sg_server_set_player_world(server, player, 3));
    OK(sg_server_request_sync(server, player));
    AWAIT_CLIENT(SG_EVENT_SYNCED);
    EXPECT(presence(car) == SG_PRESENCE_READY);
    FAILS(SG_NO_SUCH_PLAYER, sg_server_request_sync(server, player + 1));
    OK(sg_server_set_relevance(server, car, SG_RELEVANCE_LISTED));
    EXPECT(presence(car) == SG_PRESENCE_NOT_LISTED);

    OK(sg_server_create_group(server, SG_REVEAL_ANYWHERE, &team));
    OK(sg_server_set_member(server, team, player, true));
    OK(sg_server_set_in_group(server, team, car, true));
    EXPECT(presence(car) == SG_PRESENCE_READY);
    OK(sg_server_set_visibility(server, car, player, SG_VISIBILITY_HIDDEN));
    EXPECT(presence(car) == SG_PRESENCE_HIDDEN);
    OK(sg_server_remove_group(server, team));
    FAILS(SG_NO_SUCH_GROUP, sg_server_set_audience(server, car, team));
}

static void messages_and_calls_go_both_ways(void) {
    SgObject car = own_car();
    OK(sg_server_send(server, player, (const uint8_t *)"a\0b", 3, SG_DELIVERY_RELIABLE, 0));
    AWAIT_CLIENT(SG_EVENT_MESSAGE);
    EXPECT(event.flag && event.len == 3 && !memcmp(event.bytes, "a\0b", 4));
    OK(sg_client_send(client, NULL, 0, SG_DELIVERY_UNRELIABLE, 500000));
    AWAIT_SERVER(SG_EVENT_MESSAGE);
    EXPECT(!event.flag && event.len == 0 && event.player == player);

    OK(sg_client_call(client, honk, car, NULL));
    AWAIT_SERVER(SG_EVENT_CALL);
    EXPECT(event.object == car && event.object_type == CAR && event.id == 2);
    OK(sg_server_event_value(server, honk, 0, NULL));
    FAILS(SG_NO_VALUE, sg_server_event_value(server, explode, 0, &(uint8_t){0}));
    FAILS(SG_NO_SUCH_CALL, sg_client_call(client, explode, car, &(uint8_t){0}));

    OK(sg_server_set_owner(server, car, 0));
    AWAIT_CLIENT(SG_EVENT_OWNERSHIP_CHANGED);
    FAILS(SG_NOT_OWNER, sg_client_call(client, honk, car, NULL));
}

static void a_full_queue_is_known_before_a_send_fails(void) {
    static const uint8_t block[900000];
    bool down, up;
    for (int sent = 0; sent < 3; sent++) {
        SgStatus expected = sent < 2 ? SG_OK : SG_QUEUE_FULL;
        OK(sg_server_can_send(server, player, sizeof block, &down));
        OK(sg_client_can_send(client, sizeof block, &up));
        EXPECT(down == (sent < 2) && up == down);
        EXPECT(sg_server_send(server, player, block, sizeof block, SG_DELIVERY_RELIABLE, 0) == expected);
        EXPECT(sg_client_send(client, block, sizeof block, SG_DELIVERY_RELIABLE, 0) == expected);
    }
}

static void a_failed_resource_cancels_the_object_that_waits_for_it(void) {
    SgObject car = spawn(CAR, &SG_INIT(SgSpawnOptions, .level = "town"));
    AWAIT_CLIENT(SG_EVENT_RESOURCE_NEEDED);
    OK(sg_client_resource_failed(client, "town"));
    AWAIT_CLIENT(SG_EVENT_SPAWN_CANCELLED);
    EXPECT(event.object == car && presence(car) == SG_PRESENCE_CANCELLED);
}

static void a_batch_of_events_ends_before_the_despawn_of_their_object(void) {
    SgObject car = own_car();
    SgEvent events[16];
    size_t count;
    uint8_t power, level;
    OK(sg_server_set(server, fuel, car, &(uint8_t){9}));
    OK(sg_server_call(server, explode, car, &(uint8_t){77}, SG_TO_ALL, 0));
    OK(sg_server_despawn(server, car));
    step(10);

    OK(sg_client_poll(client, events, sizeof *events, 16, &count));
    EXPECT(count >= 2 && events[count - 1].kind == SG_EVENT_CALL);
    OK(sg_client_event_value(client, explode, count - 1, &power));
    OK(sg_client_get(client, fuel, car, &level));
    EXPECT(power == 77 && level == 9);

    OK(sg_client_poll(client, events, sizeof *events, 16, &count));
    EXPECT(count == 1 && events[0].kind == SG_EVENT_DESPAWNED);
    FAILS(SG_NO_SUCH_OBJECT, sg_client_get(client, fuel, car, &level));
}

static void a_placed_object_waits_for_its_resources(void) {
    SgObject draft, wheel, listed;
    SgClientObject info;
    char path[16];
    size_t count;
    OK(sg_server_begin_spawn(server, CAR, NULL, &draft));
    OK(sg_server_set(server, model, draft, &(uint16_t){5}));
    OK(sg_server_define_archetype(server, "cars/taxi", draft));
    OK(sg_server_despawn(server, draft));
    OK(sg_client_place(client, "town", "cab", 42));
    OK(sg_client_set_resource(client, "town", true));
    OK(sg_client_set_resource(client, "cars/taxi", true));

    SgObject car = spawn(CAR, &SG_INIT(SgSpawnOptions, .archetype = "cars/taxi", .level = "town", .name = "cab",
                                       .resources = (SgText[]){"horn"}, .resource_count = 1));
    AWAIT_CLIENT(SG_EVENT_RESOURCE_NEEDED);
    EXPECT(!strcmp(event.bytes, "horn") && presence(car) == SG_PRESENCE_WAITING);
    OK(sg_client_set_resource(client, "horn", true));
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    EXPECT(event.flag && event.key == 42 && event.took > 0);
    OK(sg_client_path(client, car, SG_PATH_NAME, 0, path, sizeof path, &count));
    OK(sg_client_object(client, car, &info, sizeof info));
    EXPECT(!strcmp(path, "cab") && info.resource_count == 3 && !info.is_owner);

    wheel = spawn(BARREL, &SG_INIT(SgSpawnOptions, .parent = car));
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    OK(sg_client_objects(client, car, &listed, 1, &count));
    EXPECT(listed == wheel);
    OK(sg_server_destroy_placed(server, "town", "lamp"));
    AWAIT_CLIENT(SG_EVENT_DESTROYED);
    EXPECT(!strcmp(event.bytes, "town/lamp") && !event.flag);
}

static void a_player_writes_until_it_is_corrected_and_lets_go(void) {
    SgObject car = own_car();
    SgServerObject info;
    float at[3] = {3, 0, 0};
    FAILS(SG_NOT_AUTHORITY, sg_client_set(client, position, car, at));
    OK(sg_client_request_authority(client, car));
    AWAIT_SERVER(SG_EVENT_AUTHORITY_REQUESTED);
    OK(sg_server_grant_authority(server, car, player));
    AWAIT_CLIENT(SG_EVENT_AUTHORITY_GAINED);
    OK(sg_server_object(server, car, &info, sizeof info));
    EXPECT(info.authority == player && info.owner == player && info.object_type == CAR);

    OK(sg_client_set_many(client, position, &car, sizeof car, at, sizeof at, 1));
    AWAIT_SERVER(SG_EVENT_WRITTEN);
    OK(sg_server_get(server, position, car, at));
    EXPECT(at[0] == 3);
    OK(sg_server_before_write(server, position, car, at));
    EXPECT(at[0] == 0);
    OK(sg_server_correct(server, position, car, (float[]){1, 0, 0}));
    AWAIT_CLIENT(SG_EVENT_WRITE_OVERRULED);
    OK(sg_client_get(client, position, car, at));
    EXPECT(!event.flag && at[0] == 1);
    OK(sg_server_teleport(server, position, car, (float[]){7, 0, 0}));
    AWAIT_CLIENT(SG_EVENT_WRITE_OVERRULED);
    OK(sg_client_get(client, position, car, at));
    EXPECT(!event.flag && at[0] == 7);

    OK(sg_client_release_authority(client, car));
    AWAIT_SERVER(SG_EVENT_AUTHORITY_CHANGED);
    EXPECT(event.other == player && event.player == 0 && event.cause == SG_CAUSE_RELEASED);
}

static void a_grant_to_a_player_who_is_not_ready_lapses(void) {
    SgText unloaded[] = {"model"};
    SgObject car = spawn(CAR, &SG_INIT(SgSpawnOptions, .resources = unloaded, .resource_count = 1));
    AWAIT_CLIENT(SG_EVENT_RESOURCE_NEEDED);
    OK(sg_server_grant_authority(server, car, player));
    AWAIT_SERVER(SG_EVENT_GRANT_LAPSED);
    EXPECT(event.object == car && event.player == player && event.cause == SG_CAUSE_TIMED_OUT);
}

static void the_clients_clock_follows_the_simulations_time(void) {
    SgClock clock;
    SgMicros simulated = 3600000000;
    for (int ticks = 0; ticks < 60; ticks++) {
        OK(sg_server_tick_at(server, now += 33333, simulated += 33333, outbox));
        exchange();
        OK(sg_client_clock(client, now, &clock, sizeof clock));
    }
    EXPECT(clock.server_time > simulated - 20000 && clock.server_time < simulated + 20000);
}

// Whether two clients that are made from these settings say the same hello.
static bool greet_alike(const SgClientConfig *config) {
    uint8_t hellos[2][1200] = {{0}};
    for (int i = 0; i < 2; i++) {
        SgClient *made;
        const SgDatagram *out;
        size_t count;
        OK(sg_client_new(schema, config, &made));
        OK(sg_client_transmit(made, now, outbox));
        OK(sg_outbox_datagrams(outbox, &out, &count));
        EXPECT(count == 1 && out->len <= sizeof *hellos);
        memcpy(hellos[i], out->bytes, out->len);
        sg_client_free(made);
    }
    return !memcmp(hellos[0], hellos[1], sizeof *hellos);
}

static void each_client_draws_a_nonce_unless_it_is_given_one(void) {
    EXPECT(!greet_alike(NULL) && !greet_alike(&SG_INIT(SgClientConfig, .nonce = 0)));
    EXPECT(greet_alike(&SG_INIT(SgClientConfig, .nonce = 7)));
}

static void a_pose_trails_the_newest_state_unless_blending_is_off(void) {
    SgObject car = own_car();
    SgPose pose;
    SgClock clock;
    SgClientStats stats;
    uint64_t tick;
    size_t count;
    for (float at[3] = {1}; at[0] <= 60; at[0]++) {
        OK(sg_server_set(server, position, car, at));
        step(1);
        OK(sg_client_blended(client, position, car, now, &pose, sizeof pose));
    }
    OK(sg_client_clock(client, now, &clock, sizeof clock));
    EXPECT(pose.position[0] > 50 && pose.position[0] < 60 && clock.render_time < clock.server_time);
    OK(sg_client_confirmed_tick(client, position, car, &tick));
    OK(sg_client_stats(client, &stats, sizeof stats));
    EXPECT(tick == stats.server_tick && stats.is_connected && stats.tick_rate == 30);

    OK(sg_client_set_blending(client, &SG_INIT(SgBlendConfig, .mode = SG_BLEND_NONE)));
    OK(sg_client_blend_all(client, position, now, &pose, sizeof pose, 1, &count));
    EXPECT(count == 1 && pose.object == car && pose.position[0] == 60 && pose.rotation[3] == 1);
    FAILS(SG_NO_VALUE, sg_client_blended(client, fuel, car, now, &pose, sizeof pose));
}

static void figures_count_what_was_sent(void) {
    SgServerStats all;
    SgPlayerStats own;
    SgNodeStats nodes[6];
    size_t count, bytes = 0;
    SgObject car = own_car();
    for (float at[3] = {1}; at[0] < 12; at[0]++) {
        OK(sg_server_set(server, position, car, at));
        step(1);
    }
    OK(sg_server_stats(server, &all, sizeof all));
    EXPECT(all.objects == 1 && all.datagrams == 1 && all.deltas + all.absolutes == 1);
    OK(sg_server_player_stats(server, player, &own, sizeof own));
    EXPECT(own.bytes_sent > all.bytes && own.packets_lost == 0 && own.scope > 0);
    OK(sg_server_node_stats(server, nodes, sizeof *nodes, 6, &count));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].object_type == CAR && nodes[i].node == 2) bytes = nodes[i].bytes;
    EXPECT(count == 6 && bytes > 0);
}

static void both_ends_learn_why_a_session_ended(void) {
    OK(sg_server_disconnect(server, player, "bedtime"));
    AWAIT_SERVER(SG_EVENT_DISCONNECTED);
    EXPECT(event.player == player && event.cause == SG_CAUSE_CLOSED_BY_SERVER);
    AWAIT_CLIENT(SG_EVENT_DISCONNECTED);
    EXPECT(event.cause == SG_CAUSE_CLOSED_BY_SERVER && !strcmp(event.bytes, "bedtime"));
    FAILS(SG_NOT_CONNECTED, sg_client_send(client, NULL, 0, SG_DELIVERY_RELIABLE, 0));
    FAILS(SG_NO_SUCH_PLAYER, sg_server_set_bandwidth(server, player, NULL));
}

static void watched_changes_come_in_bulk_and_not_as_events(void) {
    SgObject cars[] = {own_car(), own_car()};
    const SgObject *changed;
    size_t count;
    FAILS(SG_INVALID, sg_client_take_changes(client, fuel, &changed, &count));
    FAILS(SG_NO_SUCH_NODE, sg_client_watch(client, dents));
    OK(sg_client_watch(client, fuel));
    OK(sg_server_set(server, fuel, cars[1], &(uint8_t){9}));
    step(3);
    do {
        OK(sg_client_poll(client, &event, sizeof event, 1, &count));
        EXPECT(count == 0 || event.kind != SG_EVENT_CHANGED);
    } while (count > 0);
    FAILS(SG_NULL_POINTER, sg_client_take_changes(client, fuel, &changed, NULL));
    OK(sg_client_take_changes(client, fuel, &changed, &count));
    EXPECT(count == 1 && changed[0] == cars[1]);
    OK(sg_client_take_changes(client, fuel, &changed, &count));
    EXPECT(count == 0);
}

static void a_batch_of_despawns_goes_past_a_stale_id(void) {
    SgObject kept = own_car(), gone[] = {own_car(), 0, own_car()}, left;
    size_t count;
    FAILS(SG_NO_SUCH_OBJECT, sg_server_despawn_many(server, gone, COUNT(gone)));
    OK(sg_server_objects(server, 0, &left, 1, &count));
    EXPECT(count == 1 && left == kept);
}

static void a_transport_says_how_it_lost_a_connection(void) {
    FAILS(SG_INVALID, sg_server_disconnect_with(server, player, 9, ""));
    FAILS(SG_NULL_POINTER, sg_client_disconnect_with(client, SG_LOSS_PROTOCOL, NULL));
    OK(sg_server_disconnect_with(server, player, SG_LOSS_CLOSED, "hung up"));
    OK(sg_client_disconnect_with(client, SG_LOSS_TIMED_OUT, NULL));
    AWAIT_SERVER(SG_EVENT_DISCONNECTED);
    EXPECT(event.cause == SG_CAUSE_CLOSED_BY_CLIENT && !strcmp(event.bytes, "hung up"));
    AWAIT_CLIENT(SG_EVENT_DISCONNECTED);
    EXPECT(event.cause == SG_CAUSE_TIMED_OUT);
}

static void a_client_can_take_the_servers_schema(void) {
    OK(sg_server_disconnect(server, player, "make way"));
    step(60);
    sg_client_free(client);
    sg_inbox_free(inbox);
    OK(sg_server_connect(server, NULL, &player, &inbox));
    OK(sg_client_with_server_schema(NULL, &client));
    uint8_t level = 1;
    OK(sg_client_get(client, fuel, own_car(), &level));
    EXPECT(level == 0);
    expect_the_schema_in(client);
}

int main(void) {
    RUN(a_client_can_take_the_servers_schema);
    RUN(watched_changes_come_in_bulk_and_not_as_events);
    RUN(a_batch_of_despawns_goes_past_a_stale_id);
    RUN(a_transport_says_how_it_lost_a_connection);
    RUN(scope_follows_viewpoints_groups_overrides_and_worlds);
    RUN(messages_and_calls_go_both_ways);
    RUN(a_full_queue_is_known_before_a_send_fails);
    RUN(a_failed_resource_cancels_the_object_that_waits_for_it);
    RUN(a_batch_of_events_ends_before_the_despawn_of_their_object);
    RUN(a_placed_object_waits_for_its_resources);
    RUN(a_player_writes_until_it_is_corrected_and_lets_go);
    RUN(a_grant_to_a_player_who_is_not_ready_lapses);
    RUN(the_clients_clock_follows_the_simulations_time);
    RUN(each_client_draws_a_nonce_unless_it_is_given_one);
    RUN(a_pose_trails_the_newest_state_unless_blending_is_off);
    RUN(figures_count_what_was_sent);
    RUN(both_ends_learn_why_a_session_ended);
}
