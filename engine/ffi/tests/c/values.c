// Structs cross the link through their bindings.

#include "game.h"

static void every_kind_of_field_arrives(void) {
    SgObject car = own_car();
    Papers got, sent = {
        .fine = 12.5f, .is_fined = true, .is_insured = true, .debt = -300, .mileage = UINT64_MAX,
        .gear = PARK, .home = {0.1, -1e300}, .facing = {0, 0, 1, 0}, .plate = "Köln 12",
        .stamp = {1, 0, 2, [299] = 9}, .stamp_len = 300, .tows = car,
    };
    OK(sg_client_get(client, papers, car, &got));
    EXPECT(!got.is_fined && got.gear == DRIVE && !got.plate[0] && !got.stamp_len && !got.tows);

    OK(sg_server_set(server, papers, car, &sent));
    AWAIT_CLIENT(SG_EVENT_CHANGED);
    OK(sg_client_get(client, papers, car, &got));
    EXPECT(got.is_fined && got.fine == 12.5f && got.is_insured && got.debt == -300);
    EXPECT(got.mileage == UINT64_MAX && got.gear == PARK && got.tows == car);
    EXPECT(got.home[0] == 0.1 && got.home[1] == -1e300 && got.facing[2] == 1 && got.facing[3] == 0);
    EXPECT(!strcmp(got.plate, sent.plate) && got.stamp_len == 300 && !memcmp(got.stamp, sent.stamp, 300));

    OK(sg_client_event_value(client, papers, 0, &got));
    EXPECT(event.id == 5 && got.gear == DRIVE);

    sent.is_fined = false;
    OK(sg_server_set(server, papers, car, &sent));
    got.is_fined = true;
    OK(sg_server_get(server, papers, car, &got));
    EXPECT(!got.is_fined);
}

static void numbers_are_clamped_to_the_field_and_to_the_member(void) {
    SgObject car = own_car();
    SgBinding *narrow;
    int8_t small;
    uint8_t level;
    OK(sg_server_set(server, fuel, car, &(uint8_t){250}));
    OK(sg_server_get(server, fuel, car, &level));
    EXPECT(level == 100);

    OK(sg_bind_node(schema, CAR, 4, &(SgMember)SG_VALUE(int8_t, SG_AS_INT), 1, &narrow));
    OK(sg_server_push(server, dents, car, &(int32_t){-70000}, NULL));
    OK(sg_server_element(server, narrow, car, 0, &small));
    EXPECT(small == -128);
    sg_binding_free(narrow);

    float at[3] = {0.3f, 5000, -1};
    OK(sg_client_quantize(client, position, car, at));
    EXPECT(at[0] == 0.25f && at[1] == 1024 && at[2] == -1);
}

static void an_init_only_node_is_set_before_the_spawn_is_finished(void) {
    SgObject car;
    uint16_t number = 7;
    OK(sg_server_begin_spawn(server, CAR, NULL, &car));
    OK(sg_server_set(server, model, car, &number));
    OK(sg_server_finish_spawn(server, car));
    FAILS(SG_INIT_ONLY, sg_server_set(server, model, car, &(uint16_t){8}));
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    number = 0;
    OK(sg_client_get(client, model, car, &number));
    EXPECT(number == 7);
    FAILS(SG_NO_VALUE, sg_client_get(client, fuel, car, &(uint8_t){0}));
}

static void a_batch_goes_on_past_its_bad_items(void) {
    struct { uint8_t level, guard; } levels[] = {{10, 1}, {20, 2}, {30, 3}, {40, 4}, {50, 5}}, got[5] = {{0}};
    SgObject ids[] = {own_car(), own_car(), spawn(BARREL, NULL), 0, own_car()};
    bool found[5];
    OK(sg_server_despawn(server, ids[1]));
    FAILS(SG_NO_SUCH_OBJECT, sg_server_set_many(server, fuel, ids, sizeof *ids, levels, sizeof *levels, 5));
    FAILS(SG_NO_SUCH_NODE, sg_server_set_many(server, fuel, ids + 2, sizeof *ids, levels, sizeof *levels, 1));
    FAILS(SG_NO_SUCH_OBJECT, sg_server_get_many(server, fuel, ids, sizeof *ids, got, sizeof *got, 5, NULL));
    EXPECT(got[0].level == 10 && got[4].level == 50);

    memset(got, 0, sizeof got);
    AWAIT_CLIENT(SG_EVENT_DESPAWNED);
    step(2);
    OK(sg_client_get_many(client, fuel, ids, sizeof *ids, got, sizeof *got, 5, found));
    for (int i = 0; i < 5; i++)
        EXPECT(found[i] == (i % 4 == 0) && got[i].level == (found[i] ? levels[i].level : 0) && !got[i].guard);
}

static void a_list_reports_each_edit(void) {
    SgObject car = own_car();
    uint64_t first, second, keys[4];
    int32_t depth;
    size_t count;
    OK(sg_server_push(server, dents, car, &(int32_t){-5}, &first));
    OK(sg_server_push(server, dents, car, &(int32_t){6}, &second));
    AWAIT_CLIENT(SG_EVENT_ELEMENT_ADDED);
    EXPECT(event.id == 4 && event.key == first);

    OK(sg_server_insert(server, dents, car, second, &(int32_t){7}));
    AWAIT_CLIENT(SG_EVENT_ELEMENT_CHANGED);
    OK(sg_client_element(client, dents, car, second, &depth));
    EXPECT(depth == 7);

    OK(sg_server_remove(server, dents, car, first));
    AWAIT_CLIENT(SG_EVENT_ELEMENT_REMOVED);
    OK(sg_client_event_value(client, dents, 0, &depth));
    OK(sg_client_keys(client, dents, car, keys, 4, &count));
    EXPECT(depth == -5 && count == 1 && keys[0] == second);
    OK(sg_server_keys(server, dents, car, NULL, 0, &count));
    EXPECT(count == 1);
    FAILS(SG_NO_SUCH_ELEMENT, sg_client_element(client, dents, car, first, &depth));
}

static void a_schema_built_in_code_equals_its_file(void) {
    SgText gears[] = {"park", "drive"};
    SgFieldDef fields[] = {
        SG_INIT(SgFieldDef, .name = "gear", .kind = SG_FIELD_ENUM, .variants = gears, .variant_count = 2,
                .default_value = &(int64_t){1}),
        SG_INIT(SgFieldDef, .name = "at", .kind = SG_FIELD_DOUBLE, .components = 2, .role = SG_ROLE_POSITION,
                .range = {{-9, 9, 0.5}, {0, 1, 0.5}}, .default_value = (double[]){1, 0.5}),
        SG_INIT(SgFieldDef, .name = "tag", .kind = SG_FIELD_TEXT, .max_len = 4, .optional = true,
                .default_value = "ab", .default_len = 2),
        SG_INIT(SgFieldDef, .kind = SG_FIELD_INT, .min = -3, .max = -1),
    };
    SgNodeDef inner[] = {
        SG_INIT(SgNodeDef, .id = 2, .name = "state", .fields = fields, .field_count = 3, .level = 2,
                .modes = SG_MODE_CREATE | SG_MODE_CHECKSUM),
        SG_INIT(SgNodeDef, .id = 3, .name = "marks", .content = SG_CONTENT_MAP, .max_len = 5,
                .audience = SG_AUDIENCE_OWNER, .fields = fields + 3, .field_count = 1),
    };
    SgNodeDef body = SG_INIT(SgNodeDef, .id = 1, .name = "body", .content = SG_CONTENT_PARENT,
                             .nodes = inner, .node_count = 2);
    SgCallDef ring = SG_INIT(SgCallDef, .id = 1, .name = "ring", .from = SG_CALLER_ANY_PLAYER, .unreliable = true);
    SgTypeDef type = SG_INIT(SgTypeDef, .id = 9, .name = "Bike", .importance = SG_IMPORTANCE_LOW,
                             .resources = SG_RESOURCES_CANCEL, .nodes = &body, .node_count = 1,
                             .calls = &ring, .call_count = 1);
    const char *file =
        "version = 1\n[[type]]\nid = 9\nname = 'Bike'\nimportance = 'low'\nresources = 'cancel'\n"
        "call = [{ id = 1, name = 'ring', from = 'any_player', unreliable = true }]\n"
        "[[type.node]]\nid = 1\nname = 'body'\n"
        "[[type.node.node]]\nid = 2\nname = 'state'\nlevel = 2\ninit_only = true\nfields = [\n"
        "{ name = 'gear', kind = 'enum', variants = ['park', 'drive'], default = 'drive' },\n"
        "{ name = 'at', kind = 'dvec2', range = [[-9, 9], [0, 1]], step = 0.5, position = true, default = [1, 0.5] },\n"
        "{ name = 'tag', kind = 'text', max_len = 4, optional = true, default = 'ab' }]\n"
        "[[type.node.node]]\nid = 3\nname = 'marks'\nmap = true\nmax_len = 5\nowner_only = true\n"
        "kind = 'int'\nrange = [-3, -1]\n";
    SgSchema *built, *loaded;
    char texts[2][2048];
    size_t count;
    OK(sg_schema_new(&type, 1, &built));
    OK(sg_schema_from_toml(file, &loaded));
    OK(sg_schema_to_toml(built, texts[0], sizeof *texts, &count));
    OK(sg_schema_to_toml(loaded, texts[1], sizeof *texts, &count));
    EXPECT(!strcmp(texts[0], texts[1]) && count == strlen(texts[0]) + 1);
    OK(sg_schema_can_serve(built, loaded));
    sg_schema_free(built);

    fields[3].kind = SG_FIELD_BOOL;
    OK(sg_schema_new(&type, 1, &built));
    FAILS(SG_BAD_SCHEMA, sg_schema_can_serve(built, loaded));
    SAYS("Bike.marks.value");
    sg_schema_free(built);
    sg_schema_free(loaded);
}

static void an_angle_wraps_and_a_direction_is_normalized(void) {
    typedef struct {
        double yaw;
        float aim[3];
    } Turret;
    SgFieldDef fields[] = {
        {sizeof *fields, .name = "yaw", .kind = SG_FIELD_ANGLE, .bits = 2},
        {sizeof *fields, .name = "aim", .kind = SG_FIELD_DIRECTION, .default_value = (double[]){0, 0, -2}},
    };
    SgMember members[] = {SG_MEMBER(Turret, yaw, SG_AS_DOUBLE), SG_MEMBER(Turret, aim, SG_AS_FLOAT)};
    SgNodeDef node = {sizeof node, .name = "turret", .id = 1, .fields = fields, .field_count = 2};
    SgTypeDef type = {sizeof type, .name = "Tank", .id = 1, .nodes = &node, .node_count = 1};
    SgBinding *turret;
    Turret got;
    OK(sg_schema_new(&type, 1, &schema));
    OK(sg_bind_node(schema, 1, 1, members, 2, &turret));
    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &server));
    SgObject tank = spawn(1, NULL);
    OK(sg_server_get(server, turret, tank, &got));
    EXPECT(got.yaw == 0 && got.aim[2] == -1);
    OK(sg_server_set(server, turret, tank, &(Turret){4.7, {0, 9, 0}}));
    OK(sg_server_get(server, turret, tank, &got));
    EXPECT(got.yaw > -1.571 && got.yaw < -1.57 && got.aim[1] == 1 && got.aim[2] == 0);
    sg_binding_free(turret);
    sg_server_free(server);
    sg_schema_free(schema);
}

int main(void) {
    RUN(every_kind_of_field_arrives);
    RUN(numbers_are_clamped_to_the_field_and_to_the_member);
    RUN(an_init_only_node_is_set_before_the_spawn_is_finished);
    RUN(a_batch_goes_on_past_its_bad_items);
    RUN(a_list_reports_each_edit);
    a_schema_built_in_code_equals_its_file();
    an_angle_wraps_and_a_direction_is_normalized();
}
