// A game is recorded, played again and restored.

#define _POSIX_C_SOURCE 200809L

#include <unistd.h>

#include "game.h"

static char folder[] = "/tmp/syncgrove-XXXXXX", path[64];
static SgObject car;

static uint64_t last_tick(const SgServer *of) {
    SgServerStats stats;
    OK(sg_server_stats(of, &stats, sizeof stats));
    return stats.tick - 1;
}

// Runs a tick in which the car's fuel becomes the tick's number.
static void drive(void) {
    uint8_t level = (uint8_t)(last_tick(server) + 1);
    OK(sg_server_set(server, fuel, car, &level));
    step(1);
}

static SgRecorder *record_until(uint64_t tick) {
    SgRecorder *recorder;
    car = own_car();
    remove(path);
    OK(sg_recorder_new(server, path, &recorder));
    while (last_tick(server) < tick) drive(), OK(sg_recorder_record(recorder, server));
    return recorder;
}

static SgRecording *open_file(SgRecordingInfo *info) {
    SgRecording *recording;
    OK(sg_recording_open(path, 0, &recording));
    OK(sg_recording_info(recording, info, sizeof *info));
    return recording;
}

// Takes a replay's events, and gives the car's fuel, or -1 if the view hides it.
static int fuel_in(SgClient *replay) {
    for (size_t count = 1; count > 0;) OK(sg_client_poll(replay, &event, sizeof event, 1, &count));
    uint8_t level;
    SgStatus status = sg_client_get(replay, fuel, car, &level);
    EXPECT(status == SG_OK || status == SG_NO_VALUE);
    return status == SG_OK ? level : -1;
}

static void a_file_plays_as_a_camera_or_a_player_saw_it(void) {
    SgRecorder *recorder = record_until(90);
    OK(sg_recorder_finish(recorder));
    FAILS(SG_INVALID, sg_recorder_record(recorder, server));
    SAYS("has finished");
    sg_recorder_free(recorder);

    SgRecordingInfo info;
    SgRecording *recording = open_file(&info);
    EXPECT(info.first_tick < 20 && info.last_tick == 90 && info.tick_rate == 30);
    EXPECT(!info.is_cut_short && info.bytes > 90);
    SgSchema *recorded;
    SgClient *replay;
    OK(sg_recording_schema(recording, &recorded));
    OK(sg_replay_new(recording, recorded, NULL, NULL, &replay));
    sg_schema_free(recorded);
    sg_recording_free(recording);

    SgPlayer seen;
    size_t count;
    OK(sg_replay_seek(replay, 60));
    EXPECT(fuel_in(replay) == -1);
    OK(sg_replay_players(replay, &seen, 1, &count));
    EXPECT(count == 1 && seen == player);
    OK(sg_replay_set_view(replay, &SG_INIT(SgView, .player = seen)));
    EXPECT(fuel_in(replay) == 60);

    SgReplayState before, state;
    OK(sg_replay_state(replay, &before, sizeof before));
    FAILS(SG_INVALID, sg_replay_set_speed(replay, -1));
    OK(sg_replay_set_speed(replay, 0.5));
    OK(sg_replay_advance(replay, 700000));
    OK(sg_replay_state(replay, &state, sizeof state));
    EXPECT(state.tick == 70 && !state.is_finished && fuel_in(replay) == 70);
    EXPECT((state.now - before.now + 500) / 1000 == 350);
    OK(sg_replay_advance(replay, UINT64_MAX));
    OK(sg_replay_state(replay, &state, sizeof state));
    EXPECT(state.tick == 90 && state.is_finished && fuel_in(replay) == 90);

    FAILS(SG_WRONG_KIND, sg_client_transmit(replay, now, outbox));
    SAYS("sg_replay_advance");
    FAILS(SG_WRONG_KIND, sg_replay_seek(client, 60));
    sg_client_free(replay);
}

static void a_camera_sees_what_is_near_it_in_its_world(void) {
    SgRecorder *recorder = record_until(50);
    SgSpawnOptions options = SG_INIT(SgSpawnOptions, .relevance = SG_RELEVANCE_NEAR, .world = 2);
    SgObject far = spawn(CAR, &options);
    OK(sg_server_set(server, position, far, (float[]){500, 0, 0}));
    for (int tick = 0; tick < 20; tick++) drive(), OK(sg_recorder_record(recorder, server));
    sg_recorder_free(recorder);

    SgRecordingInfo info;
    SgRecording *recording = open_file(&info);
    SgView views[] = {
        SG_INIT(SgView, .world = 2, .position = {490}, .radius = 20),
        SG_INIT(SgView, .world = 2, .radius = 20),
        SG_INIT(SgView, .position = {490}, .radius = 20),
    };
    for (size_t i = 0; i < COUNT(views); i++) {
        SgClient *replay;
        SgClientObject found;
        OK(sg_replay_new(recording, schema, NULL, &views[i], &replay));
        OK(sg_replay_seek(replay, UINT64_MAX));
        for (size_t count = 1; count > 0;) OK(sg_client_poll(replay, &event, sizeof event, 1, &count));
        FAILS(i == 0 ? SG_OK : SG_NO_SUCH_OBJECT, sg_client_object(replay, far, &found, sizeof found));
        sg_client_free(replay);
    }
    sg_recording_free(recording);
}

static void a_new_server_goes_on_from_a_recording_that_was_cut_short(void) {
    uint64_t digest, restored_digest;
    sg_recorder_free(record_until(40));
    OK(sg_server_world_digest(server, &digest));
    SgRecordingInfo info;
    SgRecording *recording = open_file(&info);
    EXPECT(info.is_cut_short && info.last_tick == 40);
    FAILS(SG_INVALID, sg_recording_restore(recording, 30, server));
    EXPECT(last_tick(server) == 40);

    for (uint64_t tick = 39; tick <= 40; tick++) {
        SgServer *restored;
        uint8_t level;
        OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &restored));
        OK(sg_recording_restore(recording, tick, restored));
        OK(sg_server_get(restored, fuel, car, &level));
        OK(sg_server_world_digest(restored, &restored_digest));
        EXPECT(level == tick && last_tick(restored) == tick);
        EXPECT((restored_digest == digest) == (tick == 40));
        sg_server_free(restored);
    }
    sg_recording_free(recording);
}

static void a_ring_has_the_last_second(void) {
    SgRing *ring;
    car = own_car();
    OK(sg_ring_new(server, 1000000, &ring));
    while (last_tick(server) < 100) drive(), OK(sg_ring_record(ring, server));
    const uint8_t *bytes;
    size_t len;
    SgRecording *recording;
    OK(sg_ring_to_recording(ring, &bytes, &len));
    OK(sg_recording_from_bytes(bytes, len, 0, &recording));

    step(2);
    FAILS(SG_MISSED_TICK, sg_ring_record(ring, server));
    step(1);
    OK(sg_ring_record(ring, server));
    OK(sg_server_stop_feed(server));
    step(1);
    FAILS(SG_INVALID, sg_ring_record(ring, server));
    sg_ring_free(ring);

    SgRecordingInfo info;
    SgClient *replay;
    OK(sg_recording_info(recording, &info, sizeof info));
    EXPECT(info.first_tick > 40 && info.first_tick <= 70 && info.last_tick == 100);
    OK(sg_replay_new(recording, schema, NULL, &SG_INIT(SgView, .player = player), &replay));
    OK(sg_replay_seek(replay, 95));
    EXPECT(fuel_in(replay) == 95);
    sg_client_free(replay);
    sg_recording_free(recording);
}

static void mistakes_are_named_and_cost_no_recording(void) {
    SgRecorder *recorder = record_until(20), *second;
    FAILS(SG_SYSTEM, sg_recorder_new(server, path, &second));
    SAYS(path);
    SgServer *other;
    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &other));
    FAILS(SG_INVALID, sg_recorder_record(recorder, other));
    SAYS("for another server");
    sg_server_free(other);
    step(2);
    FAILS(SG_MISSED_TICK, sg_recorder_record(recorder, server));
    sg_recorder_free(recorder);

    SgRecording *recording;
    FAILS(SG_SYSTEM, sg_recording_open("missing.recording", 0, &recording));
    SAYS("cannot open `");
    SAYS("missing.recording`");
    FAILS(SG_BAD_RECORDING, sg_recording_open("game.toml", 0, &recording));
    FAILS(SG_BAD_RECORDING, sg_recording_from_bytes(NULL, 0, 0, &recording));
    FAILS(SG_LIMIT, sg_recording_open(path, 1, &recording));

    SgRecordingInfo info;
    SgSchema *empty;
    recording = open_file(&info);
    EXPECT(info.last_tick == 20);
    OK(sg_schema_new(NULL, 0, &empty));
    OK(sg_server_new(empty, &SG_INIT(SgServerConfig, .threads = 1), &other));
    FAILS(SG_BAD_SCHEMA, sg_recording_restore(recording, 20, other));
    sg_server_free(other);
    sg_schema_free(empty);
    sg_recording_free(recording);
}

int main(void) {
    EXPECT(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/game.recording", folder);
    RUN(a_file_plays_as_a_camera_or_a_player_saw_it);
    RUN(a_camera_sees_what_is_near_it_in_its_world);
    RUN(a_new_server_goes_on_from_a_recording_that_was_cut_short);
    RUN(a_ring_has_the_last_second);
    RUN(mistakes_are_named_and_cost_no_recording);
    EXPECT(remove(path) == 0 && rmdir(folder) == 0);
}
