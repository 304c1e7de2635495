// A runner that is predicted, shoots a predicted bullet, and is judged by where it was seen.

#include "game.h"

enum { RUNNER = 1, BULLET = 2 };

typedef struct {
    int8_t run;
    bool fire;
} Keys;

static SgBinding *keys, *place, *flight;
static SgObject runner, bullet;
// The server lets the runner get no further. The client does not know.
static float wall = 1000;
static int shots, rollbacks, replays, copies, refusals;
static bool is_armed = true;
static SgInput input;

static void serve(void) {
    Keys own;
    float at[2];
    SgServerStats stats;
    OK(sg_server_stats(server, &stats, sizeof stats));
    OK(sg_server_input(server, keys, runner, &own, &input, sizeof input));
    OK(sg_server_get(server, place, runner, at));
    at[0] += 0.3f * own.run;
    if (at[0] <= wall) OK(sg_server_set(server, place, runner, at));
    if (own.fire && is_armed) {
        shots++;
        bullet = spawn(BULLET, &SG_INIT(SgSpawnOptions, .owner = player, .predicted = stats.tick));
    }
}

static void simulate(SgStep step) {
    Keys own;
    float at[2];
    SgObject shot;
    replays += step.is_replay;
    OK(sg_client_input(client, keys, runner, &own));
    OK(sg_client_predicted(client, place, runner, at));
    at[0] += 0.3f * own.run;
    OK(sg_client_predict(client, place, runner, at));
    if (own.fire) OK(sg_client_predict_spawn(client, BULLET, step.tick, &shot));
}

static void play(int ticks, Keys own) {
    for (; ticks > 0; ticks--, own.fire = false) {
        serve();
        step(1);
        OK(sg_client_set_input(client, keys, runner, &own));
        size_t count;
        while (OK(sg_client_poll_at(client, now, &event, sizeof event, 1, &count)), count > 0) {
            copies += event.kind == SG_EVENT_SPAWNED && event.other != 0;
            refusals += event.kind == SG_EVENT_SPAWN_REFUSED;
        }
        SgRollback rollback;
        OK(sg_client_rollback(client, &rollback, sizeof rollback));
        if (rollback.object) {
            float predicted[2], served[2];
            OK(sg_client_rollback_value(client, place, false, predicted));
            OK(sg_client_rollback_value(client, place, true, served));
            EXPECT(rollback.object == runner && rollback.node == 1 && predicted[0] > served[0]);
            FAILS(SG_NO_VALUE, sg_client_rollback_value(client, flight, true, served));
            rollbacks++;
        }
        SgStep next;
        while (OK(sg_client_next_tick(client, now, &next, sizeof next)), next.tick) simulate(next);
    }
}

static void set_up(void) {
    SgFieldDef at = {sizeof at, .kind = SG_FIELD_FLOAT, .components = 2, .role = SG_ROLE_POSITION,
                     .range = {{-1000, 1000, 0.125}}};
    SgFieldDef args[] = {
        {sizeof *args, .name = "run", .kind = SG_FIELD_INT, .min = -1, .max = 1},
        {sizeof *args, .name = "fire", .kind = SG_FIELD_BOOL, .one_off = true},
    };
    SgNodeDef node = {sizeof node, .name = "place", .id = 1, .rewind = true, .fields = &at, .field_count = 1};
    SgCallDef call = {sizeof call, .name = "keys", .id = 1, .from = SG_CALLER_INPUT, .args = args, .arg_count = 2};
    SgTypeDef types[] = {
        {sizeof *types, .name = "Runner", .id = RUNNER, .nodes = &node, .node_count = 1, .calls = &call, .call_count = 1},
        {sizeof *types, .name = "Bullet", .id = BULLET, .nodes = &node, .node_count = 1},
    };
    SgMember members[] = {SG_MEMBER(Keys, run, SG_AS_INT), SG_MEMBER(Keys, fire, SG_AS_BOOL)};
    SgMember pair = SG_VALUE(float[2], SG_AS_FLOAT);
    OK(sg_schema_new(types, 2, &schema));
    OK(sg_bind_call(schema, RUNNER, 1, members, 2, &keys));
    OK(sg_bind_node(schema, RUNNER, 1, &pair, 1, &place));
    OK(sg_bind_node(schema, BULLET, 1, &pair, 1, &flight));
    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1, .max_rewind = 2000000), &server));
    OK(sg_server_connect(server, NULL, &player, &inbox));
    OK(sg_client_new(schema, NULL, &client));
    OK(sg_outbox_new(&outbox));
    runner = spawn(RUNNER, &SG_INIT(SgSpawnOptions, .owner = player));
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    play(90, (Keys){0, false});
}

int main(void) {
    set_up();
    SgPlayerStats before, stats;
    OK(sg_server_player_stats(server, player, &before, sizeof before));
    FAILS(SG_NO_SUCH_CALL, sg_client_call(client, keys, runner, &(Keys){1, false}));
    FAILS(SG_INVALID, sg_client_predict(client, place, runner, (float[2]){0}));
    FAILS(SG_LIMIT, sg_client_set_input_delay(client, 33));
    OK(sg_client_set_input_delay(client, 1));
    play(40, (Keys){1, true});
    EXPECT(shots == 1 && copies == 1 && rollbacks == 0 && !input.is_guess);

    SgPredictedSpawn own;
    SgPose pose;
    SgObject near[2];
    size_t count;
    float then[2], present[2], drawn[2];
    OK(sg_client_predicted_spawns(client, &own, sizeof own, 1, &count));
    EXPECT(count == 1 && own.copy == bullet && own.object_type == BULLET);
    OK(sg_client_blended(client, flight, own.object, now, &pose, sizeof pose));
    OK(sg_server_get(server, place, runner, present));
    OK(sg_server_rewound(server, place, runner, input.seen, then));
    OK(sg_client_blended_value(client, place, runner, now, drawn));
    EXPECT(then[0] < present[0] && then[0] > present[0] - 2 && drawn[0] > then[0]);
    OK(sg_server_rewound_near(server, place, input.seen, 0, (double[3]){0}, 50, near, 2, &count));
    EXPECT(count == 1 && near[0] == runner);

    OK(sg_server_despawn(server, bullet));
    OK(sg_server_rewound(server, flight, bullet, input.seen, then));
    FAILS(SG_NO_SUCH_NODE, sg_server_rewound(server, place, bullet, input.seen, then));
    FAILS(SG_NO_SUCH_OBJECT, sg_server_rewound(server, flight, bullet, 0, then));
    wall = present[0], is_armed = false;
    play(40, (Keys){1, true});
    EXPECT(rollbacks > 0 && replays > 0 && refusals == 1);

    SgMicros times[3];
    OK(sg_server_player_stats(server, player, &stats, sizeof stats));
    EXPECT(stats.input_ticks == before.input_ticks + 80 && stats.guessed_inputs == before.guessed_inputs);
    OK(sg_server_time_of(server, 100, &times[0]));
    OK(sg_client_time_of(client, 100, &times[1]));
    EXPECT(times[0] > 3000000 && times[0] - times[1] <= 1000);
    OK(sg_client_stop_predicting(client, runner));
    OK(sg_client_set_blend_mode(client, runner, SG_BLEND_INTERPOLATE));
    OK(sg_client_set_blend_delay(client, runner, SG_DELAY_FIXED, 400000));
    OK(sg_client_render_time_of(client, runner, now, &times[2]));
    EXPECT(now - times[2] > 380000 && now - times[2] < 420000);

    sg_binding_free(keys), sg_binding_free(place), sg_binding_free(flight);
    stop();
}
