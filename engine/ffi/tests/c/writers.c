// Writing from threads of the game's own.

#include <pthread.h>

#include "game.h"

enum { THREADS = 4, SHARE = 100 };

typedef struct {
    SgObject id;
    float at[3];
} Car;

typedef struct {
    SgWriter *writer;
    Car *cars;
} Task;

static Car cars[THREADS * SHARE];

static void *write_share(void *argument) {
    Task *task = argument;
    OK(sg_writer_set_many(task->writer, position, &task->cars->id, sizeof(Car), task->cars->at,
                          sizeof(Car), SHARE));
    return NULL;
}

static void write_on_threads(void *context, SgWriter *const *writers, size_t count) {
    pthread_t threads[THREADS];
    Task tasks[THREADS];
    EXPECT(count == THREADS);
    for (size_t i = 0; i < count; i++) {
        tasks[i] = (Task){writers[i], (Car *)context + i * SHARE};
        EXPECT(pthread_create(&threads[i], NULL, write_share, &tasks[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) EXPECT(pthread_join(threads[i], NULL) == 0);
}

static void threads_write_their_shares_at_once(void) {
    float at[3];
    for (size_t i = 0; i < COUNT(cars); i++) cars[i] = (Car){spawn(CAR, NULL), {i + 1.0f}};
    OK(sg_server_with_writers(server, THREADS, write_on_threads, cars));
    step(10);
    for (size_t i = 0; i < COUNT(cars); i++) {
        OK(sg_client_get(client, position, cars[i].id, at));
        EXPECT(at[0] == i + 1);
    }
}

static void write_backwards(void *context, SgWriter *const *writers, size_t count) {
    SgObject car = ((SgObject *)context)[0], barrel = ((SgObject *)context)[1];
    FAILS(SG_NO_SUCH_OBJECT, sg_writer_set(writers[0], fuel, 0, &(uint8_t){1}));
    FAILS(SG_NO_SUCH_NODE, sg_writer_set(writers[0], fuel, barrel, &(uint8_t){1}));
    OK(sg_writer_set(writers[count - 1], fuel, car, &(uint8_t){20}));
    OK(sg_writer_set(writers[0], fuel, car, &(uint8_t){10}));
    FAILS(SG_NO_SUCH_NODE, sg_writer_set_many(writers[0], position, (SgObject[]){barrel, car},
                                              sizeof car, (float[6]){[3] = 5}, sizeof(float[3]), 2));
}

static void the_last_writer_wins_and_a_bad_write_spoils_no_other(void) {
    SgObject objects[] = {spawn(CAR, NULL), spawn(BARREL, NULL)};
    uint8_t level;
    float at[3];
    OK(sg_server_with_writers(server, 2, write_backwards, objects));
    OK(sg_server_get(server, fuel, objects[0], &level));
    OK(sg_server_get(server, position, objects[0], at));
    EXPECT(level == 20 && at[0] == 5);
    FAILS(SG_NULL_POINTER, sg_server_with_writers(server, 2, NULL, objects));
    FAILS(SG_LIMIT, sg_server_with_writers(server, SIZE_MAX, write_backwards, objects));
}

int main(void) {
    RUN(threads_write_their_shares_at_once);
    RUN(the_last_writer_wins_and_a_bad_write_spoils_no_other);
}
